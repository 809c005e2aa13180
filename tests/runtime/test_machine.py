"""What the tools that look past HSA see, and what the processes of a run share."""

import json
import re
import select
import subprocess
import sys
from pathlib import Path

from guest import GUEST, MIB, GuestTest

TWO_CARDS = "mi210;rx6900xt,vram=100M"
# As Python programs load it: by itself, with no preloaded symbol in its way.
SMI_BY_CTYPES = """
import ctypes
smi, count, used = ctypes.CDLL("librocm_smi64.so.1"), ctypes.c_uint32(), ctypes.c_uint64()
assert smi.rsmi_init(0) == smi.rsmi_num_monitor_devices(ctypes.byref(count)) == 0
assert smi.rsmi_dev_memory_usage_get(count.value - 1, 0, ctypes.byref(used)) == 0
print(count.value, used.value)
"""
SHARED_MAPPINGS = """
from multiprocessing.shared_memory import SharedMemory
own = SharedMemory(create=True, size=1)
print(*(line.split()[-1] for line in open("/proc/self/maps") if " rw-s " in line), sep="\\n")
own.unlink()
"""


class ToolsTest(GuestTest):
    def test_every_tool_names_the_cards(self):
        for gpus, targets in [("mi210", ["gfx90a"]), (TWO_CARDS, ["gfx90a", "gfx1030"])]:
            for tool in ["rocm_agent_enumerator | grep -v gfx000", "amdgpu-arch-22", "offload-arch-22 --only=amdgpu"]:
                with self.subTest(gpus=gpus, tool=tool):
                    self.assertCountEqual(self.shell(gpus, tool).stdout.split(), targets)

    def test_the_first_gfx_in_rocminfo_is_the_target(self):
        self.assertEqual(self.shell("rx7900xtx", "rocminfo | grep gfx").stdout.split()[:2], ["Name:", "gfx1100"])

    def test_compilers_build_for_the_card(self):
        (self.folder / "empty.hip").touch()
        native = "clang++-22 --offload-arch=native -nogpulib -nogpuinc -### -c empty.hip 2>&1"
        self.assertEqual(set(re.findall(r'-target-cpu" "(gfx\w+)', self.shell("mi210", native).stdout)), {"gfx90a"})

    def test_rocm_smi_lists_the_cards_and_their_memory(self):
        listed = json.loads(self.shell(TWO_CARDS, "rocm-smi --showid --showbus --showmeminfo vram --json").stdout)
        self.assertEqual(
            [(card["GPU ID"], card["PCI Bus"], int(card["VRAM Total Memory (B)"])) for card in listed.values()],
            [("0x740f", "0000:03:00.0", 65536 * MIB), ("0x73bf", "0000:04:00.0", 100 * MIB)],
        )

    def test_memory_in_use_is_the_true_figure(self):
        (self.folder / "smi.py").write_text(SMI_BY_CTYPES)
        ask = f"{sys.executable} smi.py"
        before, _, during, _, after = self.shell(
            TWO_CARDS, f"{ask}; {GUEST} hold {60 * MIB} '{ask}'; {ask}"
        ).stdout.splitlines()
        self.assertEqual((before, after), ("2 0", "2 0"))
        self.assertIn(int(during.split()[1]), range(60 * MIB, 62 * MIB))  # HIP keeps a little for itself.

    def test_rocm_smi_keeps_its_locks_in_the_machine(self):
        (self.folder / "smi.py").write_text(SMI_BY_CTYPES + SHARED_MAPPINGS)
        _, *mapped, machine = self.shell(
            TWO_CARDS, f"{sys.executable} smi.py; realpath $GFXRUN_MACHINE"
        ).stdout.splitlines()
        locks = [Path(path) for path in mapped if "rocm_smi_" in path]
        self.assertEqual([str(lock.parent) for lock in locks], [machine] * 2)
        self.assertFalse(any(lock.exists() for lock in locks))
        self.assertEqual(sum(path.startswith("/dev/shm/psm_") for path in mapped), 1)

    def test_other_paths_are_left_alone(self):
        script = "ls /sys/bus/pci/devices /sys/devices/virtual /sys/class; cat /dev/null; readlink /proc/self/fd/0"
        alone = subprocess.run(["sh", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        self.assertEqual(self.shell("mi210", f"set +e; {script}", stdin=subprocess.DEVNULL).stdout, alone.stdout)
        self.shell("mi210", "test -c /dev/kfd; test ! -e /dev/kfd2; cd /sys/class/kfd/kfd/topology/nodes; test -d 1")


class SharingTest(GuestTest):
    def test_processes_draw_on_one_budget(self):
        take = f"{GUEST} hold {60 * MIB}"
        statuses = re.findall(r"hip\w+", self.shell(TWO_CARDS, f"{take} '{take}'").stdout)
        self.assertEqual(statuses, ["hipSuccess", "hipErrorOutOfMemory"])

    def test_a_killed_process_gives_its_share_back(self):
        take = f"{GUEST} hold {60 * MIB}"
        statuses = re.findall(r"hip\w+", self.shell(TWO_CARDS, f"{take} 'kill -9 $PPID' || {take}").stdout)
        self.assertEqual(statuses, ["hipSuccess", "hipSuccess"])

    def test_another_process_can_open_memory(self):
        for gpus in ["rx6900xt", "rx6900xt*2"]:
            self.assertEqual(self.guest(gpus, "share", 99).stdout, "right\n")

    def test_shared_memory_keeps_its_bounds_and_raises_no_false_alarm(self):
        self.gfxrun("check", "--all", "--gpu", "gfx1030", GUEST, "share", "99")
        result = self.gfxrun("check", "--gpu", "gfx1030", GUEST, "share", "100", status=1)
        self.assertIn("out-of-bounds", result.stderr)

    def test_sharing_loses_no_store_of_a_running_kernel(self):
        for engine in ["interpret", "jit"]:
            self.guest("rx6900xt", "share-busy", options=["--engine", engine])

    def test_a_dead_processs_memory_cannot_be_opened(self):
        self.assertIn("has ended", self.guest("rx6900xt", "dead-peer", "reopen").stderr)

    def test_a_kernel_that_waits_for_a_dead_process_is_reported(self):
        command = [self.command, "run", "--gpu", "gfx1030", GUEST, "dead-peer"]
        with subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True) as run:
            reported, _, _ = select.select([run.stderr], [], [], 60)
            run.terminate()
            self.assertTrue(reported)
            self.assertRegex(run.stderr.read(), "may be waiting for process [0-9]+, which .* has ended")
        self.assertEqual(list(self.folder.glob("gfxrun-*")), [])

    def test_the_next_run_removes_the_folder_of_one_that_was_killed(self):
        own = self.folder / "gfxrun-notes1"
        own.mkdir()
        self.shell("mi210", "kill -9 $PPID; exec sleep 60", status=-9)
        self.assertEqual(len(list(self.folder.glob("gfxrun-*"))), 2)
        inner = f'{self.command} run -q true; test -d "$GFXRUN_MACHINE"'
        self.shell("mi210", inner)
        self.assertEqual(list(self.folder.glob("gfxrun-*")), [own])
