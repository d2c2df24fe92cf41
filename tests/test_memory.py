"""The memory that PIPER may use is what is free in its container."""

import psutil
import pytest

from piper_automl.utils import limits


def container(root, groups, files):
    """Lay out the files in which Linux describes a process's control groups."""
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("groups", "folder", "limit", "usage", "cache"),
    [
        ("0::/a/b", "a", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/a", "memory/a", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_free_memory_leaves_out_what_others_in_the_container_use(tmp_path, groups, folder, limit, usage, cache):
    files = {limit: 64 * 10**9, usage: 63_900_000_000, "memory.stat": f"{cache} 100000000"}
    root = container(tmp_path, groups, {f"{folder}/{name}": text for name, text in files.items()})
    assert limits.usable_memory(root) == 150_000_000


@pytest.mark.parametrize(
    ("groups", "file"), [("0::/a/b", "a/memory.max"), ("3:cpu:/\n4:memory:/a", "memory/memory.limit_in_bytes")]
)
def test_a_container_that_tells_no_usage_is_taken_to_hold_this_process_alone(tmp_path, groups, file):
    root = container(tmp_path, groups, {file: psutil.Process().memory_info().rss + 400_000_000})
    assert limits.usable_memory(root) == pytest.approx(300_000_000, rel=0.05)
