// What moves a viewer's traces mid-drag: its sliders and its handle. Each lists its `changes`.

const PLAY_MS = 5000;
const GRIP_PX = 14;

function blend(frames, share) {
  const all = unpack(frames.values);
  const size = all.length / frames.stops;
  const stop = Math.max(0, Math.min(Math.floor(share * (frames.stops - 1)), frames.stops - 2));
  const weight = share * (frames.stops - 1) - stop;
  const before = all.subarray(stop * size, (stop + 1) * size);
  return before.map((a, i) => {
    const b = all[(stop + 1) * size + i];
    return Number.isNaN(a + b) ? (weight < 0.5 ? a : b) : a + weight * (b - a);
  });
}

class Slider {
  constructor(viewer) {
    this.viewer = viewer;
    this.box = element(viewer.rack, "div", "gamla-slider");
    const parts = ["span", "em", "output", "input", "button"].map((tag) => element(this.box, tag));
    [this.label, this.note, this.output, this.input, this.button] = parts;
    Object.assign(this.button, { textContent: "Play", onclick: () => (this.playing = !this.playing) && this.play() });
    this.input.onpointerdown = () => void (this.playing = false);
    this.input.type = "range";
    this.input.oninput = () => {
      this.held = true;
      this.describe();
      viewer.follow(this);
    };
    this.input.onchange = () => {
      this.held = false;
      this.report();
    };
    // A drag that ends where it began fires no change.
    this.input.onpointerup = () => setTimeout(() => this.held && this.input.onchange());
  }

  async play() {
    const { input, button } = this;
    const start = performance.now() - (this.share > 0.99 ? 0 : this.share) * PLAY_MS;
    button.textContent = "Pause";
    for (let share = 0; share < 1 && this.playing && input.isConnected; await painted()) {
      share = Math.min((performance.now() - start) / PLAY_MS, 1);
      input.value = this.spec.low + share * (this.spec.high - this.spec.low);
      input.oninput();
    }
    [this.playing, button.textContent] = [false, "Play"];
    if (input.isConnected) input.onchange();
  }

  report() {
    this.viewer.unheard[this.spec.name] = this.value;
    this.viewer.tell({});
  }

  changes() {
    return this.spec.frames.map((frames) => ({ ...frames, values: blend(frames, this.share) }));
  }

  get live() {
    return this.spec.live;
  }

  get share() {
    return (this.input.valueAsNumber - this.spec.low) / (this.spec.high - this.spec.low || 1);
  }

  // The value as it is shown, which is also the one that Python hears.
  get value() {
    return Number(this.output.textContent);
  }

  configure(spec, upToDate) {
    const isNew = this.spec?.name !== spec.name;
    const before = this.input.value;
    this.spec = spec;
    this.label.textContent = this.input.ariaLabel = spec.label;
    this.button.hidden = !spec.playable;
    Object.assign(this.input, { name: spec.name, min: spec.low, max: spec.high, step: spec.step ?? "any" });
    this.input.value = isNew || (upToDate && !this.held) ? spec.value : before;
    this.describe();
  }

  describe() {
    const { low, high, step, notes } = this.spec;
    const digits = Math.max(0, Math.min(20, Math.ceil(-Math.log10(step ?? ((high - low) / 200 || 1)) - 1e-9)));
    const value = this.input.valueAsNumber;
    const wasTyped = value === this.spec.value && value === Number(value.toPrecision(4));
    this.output.textContent = wasTyped ? value : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "");
    this.note.textContent = notes[Math.round(this.share * (notes.length - 1))] ?? "";
  }
}

// A marker of a flat panel that can be dragged. Its twin in space goes to the point of the nearest listed place.
class Handle {
  constructor(viewer) {
    this.viewer = viewer;
  }

  get spec() {
    return this.viewer.data.handle;
  }

  isUnder(panel, { clientX, clientY }) {
    const trace = this.spec?.panel === panel.index && panel.view._fullData?.[this.spec.trace];
    if (!trace?.x) return false;
    const [{ xaxis, yaxis }, { left, top }] = [panel.view._fullLayout, panel.view.getBoundingClientRect()];
    const standIn = panel.dots.get(this.spec.trace)?.getBoundingClientRect();
    const x = standIn ? standIn.x + standIn.width / 2 : left + xaxis._offset + xaxis.l2p(trace.x[0]);
    const y = standIn ? standIn.y + standIn.height / 2 : top + yaxis._offset + yaxis.l2p(trace.y[0]);
    return Math.hypot(clientX - x, clientY - y) < GRIP_PX;
  }

  drag(panel, down) {
    const { viewer } = this;
    const moved = (event) => {
      this.at = panel.onAxes(event);
      this.held = true;
      viewer.follow(this);
    };
    viewer.Plotly.Fx.unhover(panel.view);
    takeDrag(down, moved, () => {
      if (this.held) this.report();
      this.held = false;
    });
  }

  get live() {
    return Boolean(this.spec) && !this.spec.twin;
  }

  report() {
    this.viewer.tell({ dragged: this.at });
  }

  changes() {
    if (!this.spec) return [];
    const { panel, trace, twin } = this.spec;
    const placing = (where, point) => Array.from(point, (value, axis) => ({ ...where, name: "xyz"[axis], values: [value] }));
    if (!twin) return placing({ panel, trace }, this.at);
    const [places, points] = [twin.places, twin.points].map(unpack);
    const off = (i) => Math.hypot(places[2 * i] - this.at[0], places[2 * i + 1] - this.at[1]);
    let nearest = 0;
    for (let i = 1; 2 * i < places.length; i++) if (off(i) < off(nearest)) nearest = i;
    const width = (2 * points.length) / places.length;
    const point = points.subarray(width * nearest, width * (nearest + 1));
    return [...placing({ panel, trace }, this.at), ...placing({ panel: 0, trace: twin.trace }, point)];
  }
}
