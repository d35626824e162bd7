"""usage: clickhouse_current.py LIBRARY CONFIG

Runs a current ClickHouse until it is killed. Debian has none, but chDB's library is the whole
engine, and its `clickhouse local` can listen as a server does.
"""

import ctypes
import os
import sys

SERVE = """SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
SELECT sleep(3) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"""


def main() -> None:
    path, config = sys.argv[1:]
    library = ctypes.CDLL(path)
    library.chdb_query_cmdline.restype = ctypes.c_void_p
    library.chdb_result_error.argtypes = [ctypes.c_void_p]
    library.chdb_result_error.restype = ctypes.c_char_p
    words = [os.fsencode(w) for w in ("clickhouse", f"--config-file={config}", f"--query={SERVE}")]
    result = library.chdb_query_cmdline(len(words), (ctypes.c_char_p * len(words))(*words))
    sys.exit(os.fsdecode(library.chdb_result_error(result) or b"ClickHouse ended"))


if __name__ == "__main__":
    main()
