"""Every speed comparison, each beside its peer in the same run: python -m benchmarks"""

from benchmarks import daemon, kernels, scan
from benchmarks.timing import machine, print_comparisons

print(machine(), end="\n\n")
print_comparisons([*kernels.compare(), *daemon.compare(), *scan.compare()])
