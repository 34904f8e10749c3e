"""The encoder student: what it reads, what it answers, and the two engines that run it."""
