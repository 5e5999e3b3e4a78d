"""The modelled network, and the least time that it allows."""

from dataclasses import dataclass

from table import counted

MEGABITS_PER_GPU = 400_000
DELAY_US = 10
WEAK_SHARE = 0.1
RAIL_COUNTS = (1, 2, 4, 8)
USUAL_SLOWDOWN = 1000
# The device takes whole megabits, so a slow-down must divide this.
LEAST_RAIL_MEGABITS = MEGABITS_PER_GPU // max(RAIL_COUNTS)


@dataclass(frozen=True)
class Network:
    """One GPU on each host, whose rails share its rate."""

    model: str
    rails: int

    def __str__(self) -> str:
        return f"{self.model}, {counted(self.rails, 'rail')}"

    def settings(self, slowdown: int) -> dict[str, str]:
        return {
            "FI_PROVIDER": "efa",
            "SOFTEFA_MODEL": self.model,
            "SOFTEFA_NICS": str(self.rails),
            "SOFTEFA_LINK_MBPS": str(MEGABITS_PER_GPU // self.rails // slowdown),
            "SOFTEFA_DELAY_US": str(DELAY_US * slowdown),
            # The peer does not run on a p5 whose writes with data need a posted receive.
            **({"SOFTEFA_CAPS": "read,write,inorder128,unsolicited"} if self.model == "p5" else {}),
        }

    def bound(self, size: float, weak_rails: int = 0) -> float:
        """Microseconds until so many bytes have reached one host, spread perfectly."""
        share = 1 - (1 - WEAK_SHARE) * weak_rails / self.rails
        return DELAY_US + size * 8 / (MEGABITS_PER_GPU * share)


P5, P5EN = Network("p5", 4), Network("p5en", 2)
