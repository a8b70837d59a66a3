"""Threads, forks, the choice of a device, and a machine with no driver."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anygemm
import numpy as np
import pytest
from numpy.testing import assert_array_equal

LARGE = "a = np.ones((1024, 1024), 'f4')"


def test_another_thread_runs_during_a_product(device):
    a = np.ones((512, 512), "f4")
    out, is_under_way, witnessed = a.copy(), False, []

    def watch():
        while not witnessed:
            time.sleep(0.001)
            if is_under_way:
                witnessed.append(True)

    # With this interval, only a call that lets go of the lock can give the watcher a turn.
    interval = sys.getswitchinterval()
    plan = anygemm.Plan(a, a, out, determinism="portable", device=device, threads=1)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    sys.setswitchinterval(1000)
    try:
        for _ in range(200):
            is_under_way = True
            plan(a, a, out)
            is_under_way = False
            if witnessed:
                break
    finally:
        sys.setswitchinterval(interval)
    assert witnessed


def test_threads_share_a_device(device, draw):
    b = draw(16, 16)
    there = anygemm.to_device(b, device)

    def work(a):
        return (a @ there).numpy(), anygemm.matmul(a, b, device=device)

    inputs = [draw(16, 16) for _ in range(64)]
    with ThreadPoolExecutor(4) as pool:
        for a, results in zip(inputs, pool.map(work, inputs), strict=True):
            assert_array_equal(results, [a @ b, a @ b])


def test_devices_are_found_by_index_name_and_entry(vulkan):
    info = vulkan.info
    assert info in anygemm.devices() and info.memory_bytes > 0 and info.driver
    for choice in info, info.index, f" {info.index}", info.name[:6].upper():
        assert anygemm.get_device(choice) is vulkan


def test_with_no_driver_the_cpu_does_everything(run_python):
    program = f"""
        {LARGE}
        print(anygemm.devices(), anygemm.get_device().name)
        for level in "run", "batch", "portable":
            print(anygemm.matmul(anygemm.to_device(a), a, determinism=level).numpy()[5, 7])
    """
    lines = run_python(program, VK_DRIVER_FILES="/nonexistent.json")
    assert lines == ["[] cpu", "1024.0", "1024.0", "1024.0"]


def test_only_large_products_go_to_the_default_device(vulkan, run_python):
    program = """
        a = np.broadcast_to(np.float32(1), (65536, 65536))
        for x, y in (a, a), (a[:8, :8], a[:8, :8]), (a, a[0]):
            print(anygemm.Plan(x, y).device.name)
    """
    lines = run_python(program, ANYGEMM_DEVICES=f"absent, {vulkan.info.index}")
    assert lines == [vulkan.name, "cpu", "cpu"]
    is_software = vulkan.info.kind == "software"
    assert run_python(program)[0] == ("cpu" if is_software else vulkan.name)


def test_a_variable_that_names_no_device_is_an_error(monkeypatch):
    monkeypatch.setenv("ANYGEMM_DEVICES", "absent")
    with pytest.raises(ValueError, match="ANYGEMM_DEVICES is 'absent'"):
        anygemm.get_device()


FORK = """
    import sys
    def in_child(work):
        sys.stdout.flush()
        if os.fork() == 0:
            work()
            sys.exit()
        assert os.wait()[1] == 0
    a = np.ones((1024, 1024), "f4")
"""


def test_a_child_of_a_process_with_an_open_device_uses_the_cpu(vulkan, run_python):
    program = """
    print(anygemm.matmul(a, a, determinism="portable", device="cpu")[0, 0])
    plan = anygemm.Plan(a, a, determinism="portable")
    there = anygemm.to_device(a[:4, :4])
    pending = there @ there
    def work():
        global pending
        print(plan(a, a)[0, 0], anygemm.matmul(a, a)[0, 0], anygemm.get_device().name)
        for call in pending.numpy, lambda: there @ there, lambda: anygemm.get_device(0):
            try:
                call()
            except anygemm.DeviceError as error:
                print("fork" in str(error))
        del pending
    in_child(work)
    print(pending.numpy()[0, 0], (there @ there).numpy()[0, 0])
    """
    lines = run_python(FORK + program, ANYGEMM_DEVICES=vulkan.info.index)
    assert lines == ["1024.0", "1024.0 1024.0 cpu", *["True"] * 3, "4.0 4.0"]


def test_a_child_that_was_forked_early_opens_its_own_device(vulkan, run_python):
    program = """
    anygemm.devices()
    def work():
        there = anygemm.to_device(a[:4, :4])
        print(there.device.name, (there @ there).numpy()[0, 0])
    in_child(work)
    """
    lines = run_python(FORK + program, ANYGEMM_DEVICES=vulkan.info.index)
    assert lines == [f"{vulkan.name} 4.0"]
