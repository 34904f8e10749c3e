from .distill import distill as distill
from .filter import filter_examples as filter_examples
from .synthesis.consistency import consistency as consistency
from .synthesis.options import FilterOptions as FilterOptions
from .synthesis.options import SynthesisOptions as SynthesisOptions
from .synthesize import synthesize as synthesize
from .train import train as train
from .training.options import TrainOptions as TrainOptions
