"""The machines on which the C programs run, as their variables."""

from harness.processes import ON_LOOPBACK


def tcp(**settings):
    return ON_LOOPBACK | settings


def efa(model, nics, **settings):
    return {"FI_PROVIDER": "efa", "SOFTEFA_MODEL": model, "SOFTEFA_NICS": str(nics), **settings}


# tests/contract/README.md describes these.
CONTRACT = {
    "tcp-write": tcp(WEFT_PROTOCOL="write"),
    "tcp-tagged": tcp(WEFT_PROTOCOL="tagged", TEST_GIBIBYTE="1"),
    "p5": efa("p5", 4, SOFTEFA_HMEM="1", SOFTEFA_SEED="5"),
    "p5en": efa("p5en", 2, SOFTEFA_HMEM="1", SOFTEFA_SEED="6", TEST_GIBIBYTE="1"),
    "p6": efa("p6", 8, SOFTEFA_HMEM="1"),
    "p4d": efa("p4d", 1, SOFTEFA_SEED="4"),
    "p5-tagged": efa("p5", 4, WEFT_PROTOCOL="tagged"),
    "cxi": {"FI_PROVIDER": "cxi"},
    "efa-full": efa("p5", 2, SOFTEFA_SEED="7"),
    "p5-two-gpus": efa("p5", 4, SOFTEFA_GPUS="2", SOFTEFA_HMEM="1", SOFTEFA_SEED="8"),
    # For the programs that open no device.
    "alone": {},
}
CONTRACT |= {
    f"{name}-failover": CONTRACT[name] | {"WEFT_FAILOVER": "1"} for name in ("p5", "p5en", "p6")
}

# Each run with a lasting fault would wait out the default time-out.
IMPATIENT = {"WEFT_PEER_TIMEOUT": "2"}
# Filling the default pools and queues would take most of a run.
SMALL_TCP = IMPATIENT | {"FI_TCP_MAX_RX_SIZE": "1024"}
SMALL_EFA = IMPATIENT | {
    "SOFTEFA_YIELD": "0",
    "SOFTEFA_RQ_DEPTH": "32",
    "SOFTEFA_SQ_DEPTH": "32",
    "SOFTEFA_REUSE_KEYS": "1",
}
SMALL_P5 = SMALL_EFA | efa("p5", 2, SOFTEFA_HMEM="1", SOFTEFA_PEERMEM="1")
# With these set, weft makes no lasting copy of the environment.
CXI_DEFAULTS = {
    "FI_CXI_DISABLE_HOST_REGISTER": "1",
    "FI_CXI_RX_MATCH_MODE": "hybrid",
    "FI_CXI_DEFAULT_TX_SIZE": "2048",
}

# tests/sweep/README.md describes these.
SWEEP = {
    "p5": SMALL_P5,
    "p5-failover": SMALL_P5 | {"WEFT_FAILOVER": "1"},
    "p4d": SMALL_EFA | {"FI_PROVIDER": "efa", "SOFTEFA_MODEL": "p4d"},
    "tcp-write": SMALL_TCP | tcp(WEFT_PROTOCOL="write"),
    "tcp-tagged": SMALL_TCP | tcp(WEFT_PROTOCOL="tagged"),
    "cxi": SMALL_EFA | SMALL_TCP | CXI_DEFAULTS | {"FI_PROVIDER": "cxi"},
}
