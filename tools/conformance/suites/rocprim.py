"""rocPRIM's test programs: the scans, sorts and reductions under rocThrust, hipCUB and PyTorch."""

from pathlib import Path

from conformance.sampling import Case
from conformance.suite import GtestFolder


class Rocprim(GtestFolder):
    name = "rocprim"
    folder = Path("/usr/libexec/rocm/librocprim-tests")
    sample_size = 200

    def describe(self, program: str, test: str, comments: str) -> Case | None:
        # These take billions of elements.
        if "large" in test.lower() or "Over4G" in test:
            return None
        return Case(f"{program}:{test}", program, test.split(".")[1].split("/")[0])
