"""The methods, and one sentence for each setting that cannot be used. Light enough for a page to import."""

from dataclasses import dataclass

from gamla_core.errors import InputError
from gamla_core.numerics import limits

METHODS = {
    "auto": "Local fits at several scales. Needs no setting, and is the most accurate on scans.",
    "gamla": "Projection onto a fitted model. Best for smooth shapes.",
    "ysl23": "Local contraction (Yao, Su, Li and Yau, 2023): the mean of a cylinder across the manifold.",
    "yx19": "The zero set of averaged normal projectors (Yao and Xia, 2019).",
    "cf18": "The forerunner of yx19 (Fefferman and others, 2018).",
    "cyclegan": "A chart-supervised CycleGAN (after Yao, Su and Yau, 2024). Also generates and interpolates.",
}
STEPS = 12_000
EFFORTS = ("full", "fast")
USERS = {
    "effort": ("auto",),
    "noise": ("ysl23", "cyclegan"),
    "taper": ("ysl23",),
    "radius": ("yx19", "cf18"),
    "steps": ("cyclegan",),
}
"""The methods that each setting belongs to."""


@dataclass(frozen=True)
class Settings:
    """As `run` describes them, once checked."""

    method: str
    noise: float | None
    radius: float | None
    taper: bool
    steps: int | None
    effort: str

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise InputError(f"method={self.method!r} cannot be used: give one of {', '.join(METHODS)}.")
        if not isinstance(self.effort, str) or self.effort not in EFFORTS:
            raise InputError(f"effort={self.effort!r} cannot be used: give {' or '.join(EFFORTS)}.")
        for name, methods in USERS.items():
            value = getattr(self, name)
            if value is not None and value is not False and value != EFFORTS[0] and self.method not in methods:
                raise InputError(f"{name} is a setting of {' and '.join(methods)}, not of {self.method}: leave it out.")
        limits.LENGTH.check(noise=self.noise, radius=self.radius)
        limits.TRAINING_STEPS.check(steps=self.steps)
