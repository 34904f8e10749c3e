from .bench import load_medval_bench as load_medval_bench
from .cases import read_cases as read_cases
from .cases import read_pair as read_pair
from .options import Layout as Layout
from .runner import run as run
from .runner import run_to_file as run_to_file
