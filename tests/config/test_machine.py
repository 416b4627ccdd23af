import pytest

from pivot.config.machine import available_memory, available_processors


def machine(root, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return available_memory(root), available_processors(root)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 4096, "cpu.max": "50000 100000"}),
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": 4096, "pod/app/cpu.max": "100000 100000"}),
        (
            "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
            {"memory/memory.limit_in_bytes": 4096, "cpu/cpu.cfs_quota_us": 20000, "cpu/cpu.cfs_period_us": 100000},
        ),
    ],
)
def test_a_container_limits_both(tmp_path, groups, files):
    assert machine(tmp_path, groups, files) == (4096, 1)


def test_no_limit_is_the_whole_machine(tmp_path):
    whole = available_memory(tmp_path), available_processors(tmp_path)
    files = {
        "cpu.max": "max 100000",
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
    }
    assert machine(tmp_path, "0::/\n1:memory:/\n2:cpu:/", files) == whole
