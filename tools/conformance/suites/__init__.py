"""Every suite, in the order of the report."""

from conformance.suite import Suite
from conformance.suites.frameworks import Cupy, Iree, Openmm, Tinygrad, Triton
from conformance.suites.ggml import Ggml
from conformance.suites.graphcast import Graphcast
from conformance.suites.hip import Hip, HipTextures, HipWave64
from conformance.suites.hipcub import Hipcub
from conformance.suites.hipsparse import Hipsparse
from conformance.suites.jax import Jax
from conformance.suites.llama import Llama, LlamaArchitectures, LlamaSplit
from conformance.suites.magma import Magma
from conformance.suites.miopen import Miopen
from conformance.suites.opencl_images import OpenclImages
from conformance.suites.openmp import Openmp
from conformance.suites.pytorch_calls import PytorchCalls
from conformance.suites.rccl import Rccl
from conformance.suites.rocblas import LargeSgemm, Rocblas
from conformance.suites.rocfft import Rocfft
from conformance.suites.rocprim import Rocprim
from conformance.suites.rocrand import Rocrand
from conformance.suites.rocsolver import Rocsolver
from conformance.suites.whisper import Whisper

SUITES: dict[str, Suite] = {
    suite.name: suite
    for suite in (
        Hip(),
        HipWave64(),
        HipTextures(),
        OpenclImages(),
        Openmp(),
        LlamaArchitectures(),
        Llama(),
        LlamaSplit(),
        Whisper(),
        Ggml(),
        Rocblas(),
        LargeSgemm(),
        Rocrand(),
        Rocfft(),
        Rocsolver(),
        Rocprim(),
        Hipcub(),
        Hipsparse(),
        Magma(),
        Miopen(),
        Jax(),
        Graphcast(),
        Triton(),
        Tinygrad(),
        Iree(),
        Openmm(),
        Cupy(),
        PytorchCalls(),
        Rccl(),
    )
}
