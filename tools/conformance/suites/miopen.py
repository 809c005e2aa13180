"""MIOpenDriver verifies a 3-D convolution against its reference on the CPU."""

from conformance.machine import Execution, Machine
from conformance.suite import ProgramSuite, Verdict, judge

DRIVER = "/usr/libexec/rocm/libmiopen1-tests/MIOpenDriver"
PROBLEM = "--spatial_dim 3 -n 2 -c 8 --in_d 8 -H 12 -W 10 -k 16 --fil_d 3 -y 3 -x 3 --pad_d 1 -p 1 -q 1"
DIRECTIONS = {"forward": "1", "backward-data": "2", "backward-weights": "4"}
ENVIRONMENT = {
    # Debian's MIOpen compiles its kernels with -isystem /usr/include, which hides math.h.
    "CCC_OVERRIDE_OPTIONS": "#s/^.usr.include$/none/",
    "MIOPEN_DRIVER_USE_GPU_REFERENCE": "0",
}


class Miopen(ProgramSuite):
    name = "miopen"
    gpus = ("radeon7", "mi210")
    case_names = tuple(DIRECTIONS)

    def execute(self, machine: Machine, case: str) -> Execution:
        command = [DRIVER, "conv", *PROBLEM.split(), "-F", DIRECTIONS[case], "-V", "1", "-i", "1"]
        return machine.run(command, environment=ENVIRONMENT)

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        output = execution.finished.output
        return judge("Verifies OK on CPU reference" in output and "FAILED" not in output, execution.finished.tail(2))
