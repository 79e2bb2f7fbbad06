"""Points, with what is known of each."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Samples:
    """Index it to shuffle or thin all its parts alike.

    points: (N, n).
    normals: (N, 3) unit vectors that came with the points; zero where one was missing.
    rows: (N,) each point's row of the data set, unless the points were drawn from a mesh's faces.
    """

    points: Tensor
    normals: Tensor | None = None
    rows: Tensor | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Tensor | slice) -> "Samples":
        normals, rows = (None if part is None else part[chosen] for part in (self.normals, self.rows))
        return Samples(self.points[chosen], normals, rows)
