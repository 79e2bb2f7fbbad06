// A loop or a rectangle that is drawn over a panel. Only a sample may be shown, so Python selects the rows.
// Plotly's own lasso is flat only, and reports so late that a quick click would get the rows of the loop before.

const OUTLINE_SLACK_PX = 1;

// Douglas-Peucker, since the tab's address holds the corners.
function simplified(corners) {
  const [first, last] = [corners[0], corners.at(-1)];
  const from = ({ pixel }) => plus(pixel, scaled(first.pixel, -1));
  const chord = from(last);
  const gaps = corners.map(from).map((at) => Math.hypot(...plus(at, scaled(chord, -clamp(dot(at, chord) / dot(chord, chord) || 0, 0, 1)))));
  const farthest = gaps.indexOf(Math.max(...gaps));
  if (gaps[farthest] <= OUTLINE_SLACK_PX) return [first, last];
  return [...simplified(corners.slice(0, farthest + 1)), ...simplified(corners.slice(farthest)).slice(1)];
}

const rectangleOf = (a, b) => [a, { clientX: b.clientX, clientY: a.clientY }, b, { clientX: a.clientX, clientY: b.clientY }];

class Outline {
  constructor(panel) {
    this.panel = panel;
    this.sheet = overlay(panel.box);
  }

  // placeOf: the numbers that Python gets for a pointer. closed: is given the corners' places at the release.
  draw(down, isRectangle, placeOf, closed) {
    const cornerAt = (pointer) => {
      const { left, top } = this.sheet.getBoundingClientRect();
      return { pixel: [pointer.clientX - left, pointer.clientY - top], place: placeOf(pointer) };
    };
    let corners = [cornerAt(down)];
    const moved = (event) => {
      if (!this.held && isClick(down, event)) return;
      this.held = true;
      corners = isRectangle ? rectangleOf(down, event).map(cornerAt) : [...corners, cornerAt(event)];
      this.sheet.innerHTML = `<polygon points="${corners.map(({ pixel }) => pixel).join(" ")}"/>`;
    };
    takeDrag(down, moved, () => {
      this.held = false;
      corners = simplified(corners);
      if (corners.length < 3) return this.clear();
      closed(corners.map(({ place }) => place));
    });
  }

  clear() {
    if (!this.held) this.sheet.replaceChildren();
  }
}
