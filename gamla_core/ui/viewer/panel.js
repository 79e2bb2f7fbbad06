// One figure or picture of a viewer.

const LINE_ON_DARK = "#c3ccd6";
const LETTER_Y = { width: 16, height: 16, path: "M2 1h3l3 5 3-5h3L9.3 9v6H6.7V9z" };
const FLAT_BUTTONS = ["toImage", "zoom2d", "pan2d", "resetScale2d"];
const SNAPSHOT = { filename: "gamla", scale: 2 };

const allPanels = () => [...document.querySelectorAll(".gamla-view")].map((view) => view.gamlaPanel);

// A point that Plotly reports, in the form that `Splats.pick` has.
function hoverOf({ x, y, z, curveNumber, pointNumber, customdata, fullData }, legends) {
  const number = fullData.type === "mesh3d" ? null : (customdata?.[0] ?? customdata);
  const row = Number.isInteger(number) && number >= 0 ? number : null;
  const value = (fullData.customdata ?? fullData.intensity)?.[pointNumber];
  return { trace: curveNumber, place: [x, y, z].map(Number), row, value, shown: legends?.[curveNumber] };
}

class Panel {
  constructor(viewer, index, isPicture) {
    Object.assign(this, { viewer, index, isPicture, dots: new Map() });
    this.box = element(viewer.row, "div", "gamla-panel");
    this.title = element(this.box, "div", "gamla-title");
    this.view = element(this.box, isPicture ? "canvas" : "div", "gamla-view");
    this.outline = new Outline(this);
    this.tip = element(this.box, "div", "gamla-tip");
    this.view.gamlaPanel = this;
    this.watcher = new ResizeObserver(() => {
      const size = this.view._fullLayout;
      const off = size && Math.abs(size.width - this.view.clientWidth) + Math.abs(size.height - this.view.clientHeight);
      if (off > 2 && this.view.clientWidth) viewer.Plotly.Plots.resize(this.view).then(() => this.space?.reframe());
    });
    this.watcher.observe(this.view);
    this.listenToPointer();
  }

  arrange(spec) {
    this.spec = spec;
    this.box.style.flex = `${spec.width} 1 0`;
    this.title.textContent = spec.title;
  }

  buttons() {
    const { space, viewer } = this;
    if (!space) return viewer.data.select ? [...FLAT_BUTTONS, "select2d", "lasso2d"] : FLAT_BUTTONS;
    const { camera, home } = viewer.Plotly.Icons;
    return [
      space.splats.spec ? { name: "Download the view as a PNG", icon: camera, click: () => space.tools.snapshot() } : "toImage",
      ...["zoom3d", "pan3d", "orbitRotation", "tableRotation"],
      { name: "Reset the view, with y up; again, with y down", icon: LETTER_Y, click: () => space.tools.lookFrom("first", space.upward === "y" ? "-y" : "y") },
      { name: "Reset the view", icon: home, click: () => space.tools.lookFrom("first", "z") },
    ];
  }

  async draw(spec) {
    const { Plotly, data, root } = this.viewer;
    if (this.isPicture) {
      this.shape = spec.shape;
      return this.paint(unpack(spec.pixels));
    }
    if (!spec.solid) this.space?.remove();
    const space = (this.space = spec.solid ? (this.space ?? new Space(this)) : null);
    const arriving = space?.splats.show(spec.cloud);
    const look = [getComputedStyle(root).color, spec.camera, data.select, recall("no axes"), space?.pointSize].join();
    if (spec.figure !== this.figure || look !== this.look || this.moved || space?.aimed) {
      const { data: traces, layout } = JSON.parse(spec.figure);
      layout.template = template(root);
      for (const trace of traces) if (trace.meta?.themed && onDark(root)) trace.line.color = LINE_ON_DARK;
      layout.uirevision = [spec.camera, layout.xaxis?.title?.text, layout.yaxis?.title?.text, layout.xaxis?.range].join();
      if (space) space.dress(traces, layout, spec);
      else this.dressFlat(layout);
      this.dots.forEach((dot) => dot.remove());
      this.dots.clear();
      this.describe((this.hovered = null));
      const first = !this.figure;
      if (!first) Plotly.Fx.unhover(this.view);
      Object.assign(this, { figure: spec.figure, look, moved: false });
      // Given a configuration, Plotly starts anew and compiles all its shaders again, so it gets only a changed one.
      const config = {
        showSendToCloud: false,
        displaylogo: false,
        scrollZoom: spec.solid || Boolean(layout.meta?.origin),
        modeBarButtons: [this.buttons()],
        toImageButtonOptions: SNAPSHOT,
      };
      const before = this.config;
      this.config = JSON.stringify(config);
      await Plotly.react(this.view, traces, layout, first || this.config !== before ? config : undefined);
      if (first) this.listenToPlotly();
    }
    // Python's figure shows the outline that it has heard of.
    if (this.viewer.data.panels[this.index] === spec && this.viewer.upToDate) this.outline.clear();
    space?.attach();
    space?.repaint();
    await arriving;
  }

  dressFlat(layout) {
    if (this.viewer.data.select) layout.dragmode = "lasso";
    // Plotly keeps a zoom itself, but not along an axis that it has widened to keep the scales equal.
    this.zoomed &&= layout.uirevision === this.view.layout?.uirevision;
    if (!this.zoomed || !layout.yaxis?.scaleanchor) return;
    for (const axis of ["xaxis", "yaxis"]) layout[axis].range = [...this.view._fullLayout[axis].range];
  }

  paint(pixels) {
    const [height, width, channels] = this.shape;
    Object.assign(this.view, { width, height });
    const image = new ImageData(width, height);
    for (let i = 0; i < image.data.length; i++) {
      const channel = i % 4;
      const source = (i >> 2) * channels + (channels < 3 ? 0 : channel);
      image.data[i] = channel === 3 && channels < 4 ? 255 : pixels[source];
    }
    this.view.getContext("2d").putImageData(image, 0, 0);
  }

  // changes: the new `values` of the property `name` of a `trace`.
  move(changes) {
    if (this.isPicture) return this.paint(changes[0].values);
    const traces = [...new Set(changes.map((change) => change.trace))];
    const isDot = ({ name, values }) => "xy".includes(name) && values.length === 1;
    if (!this.space && changes.every(isDot) && changes.length === 2 * traces.length) {
      return Promise.all(traces.map((trace) => this.moveDot(trace, changes)));
    }
    const update = {};
    for (const { trace, name, values } of changes) {
      update[name] ??= traces.map(() => undefined);
      update[name][traces.indexOf(trace)] = values;
    }
    this.moved = true;
    if (this.space?.scene) Object.assign(this.view.layout.scene, sceneFor(this.space.camera, this.space.aspect));
    return this.viewer.Plotly.restyle(this.view, update, traces);
  }

  // Moving one marker of a flat figure would redraw the whole cloud, so an element stands in for it during a drag.
  moveDot(trace, changes) {
    const isNew = !this.dots.has(trace);
    if (isNew) this.dots.set(trace, element(this.box, "div", "gamla-dot"));
    const { color, size } = this.view.data[trace].marker;
    const [left, top] = ["x", "y"].map((name) => {
      const axis = this.view._fullLayout[`${name}axis`];
      const [value] = changes.find((change) => change.trace === trace && change.name === name).values;
      return axis._offset + axis.l2p(value) + (name === "y" ? this.view.offsetTop : 0);
    });
    Object.assign(this.dots.get(trace).style, { background: color, width: `${size}px`, left: `${left}px`, top: `${top}px` });
    this.moved = true;
    return isNew && this.viewer.Plotly.restyle(this.view, { opacity: 0 }, [trace]);
  }

  listenToPlotly() {
    const { view } = this;
    view.on("plotly_relayouting", () => this.space?.share());
    // A resize is no turn: to keep its camera would frame every later view for this panel's size.
    view.on("plotly_relayout", (change) => this.space?.following || change.autosize || this.space?.shareWhenStill());
    view.on("plotly_relayout", (change) => (this.zoomed ||= "xaxis.range[0]" in change));
    view.on("plotly_hover", (event) => this.describe((this.hovered = hoverOf(event.points[0], this.spec.legends))));
    view.on("plotly_unhover", () => this.describe((this.hovered = null)));
  }

  listenToPointer() {
    const on = (type, listener, capture = false) => this.view.addEventListener(type, listener, { capture, passive: type === "wheel" });
    on("pointerdown", (down) => this.press(down), true);
    on("pointerup", () => this.space?.shareWhenStill());
    on("pointerleave", (event) => (this.describe(null), event.buttons && this.space?.shareWhenStill()));
    on("pointermove", (event) => {
      this.pointer = event;
      if (this.space?.splats.spec) this.describe(event.buttons ? null : this.under(event));
      this.view.classList.toggle("gamla-grabbing", this.viewer.handle.isUnder(this, event));
    });
    on("dblclick", (event) => {
      const point = this.space && !this.space.tools.measuring && this.under(event);
      if (point) this.space.tools.centre(point.place);
    });
    on("wheel", () => (this.zoom = this.space?.camera?.zoom), true);
    on("wheel", () => this.space?.scene && isOrtho(this.space.camera) && this.space.tools.followZoom(this.zoom));
  }

  under(event) {
    const { space } = this;
    return (space?.scene && space.toScreen && space.splats.pick(space.onScreen(event))) ?? this.hovered;
  }

  // Of a flat panel: the place between its axes that is nearest to a pointer.
  onAxes({ clientX, clientY }) {
    const [{ left, top }, { xaxis, yaxis }] = [this.view.getBoundingClientRect(), this.view._fullLayout];
    return [[xaxis, clientX - left], [yaxis, clientY - top]].map(([axis, pixel]) => axis.p2l(clamp(pixel - axis._offset, 0, axis._length)));
  }

  drawOutline(down, isRectangle) {
    const { xaxis, yaxis } = this.view._fullLayout;
    const placeOf = (pointer) => this.onAxes(pointer).map((value, axis) => rounded(value, [xaxis, yaxis][axis].range));
    this.viewer.Plotly.Fx.unhover(this.view);
    this.outline.draw(down, isRectangle, placeOf, (loop) => this.viewer.tell({ loop }));
  }

  // Plotly's own click also fires when a turn starts on a point, so a pick is a release without movement.
  press(down) {
    const { space, viewer, view } = this;
    if (down.button !== 0 || down.target.closest(".modebar, .legend")) return;
    const measuring = space?.tools.measuring;
    if (viewer.handle.isUnder(this, down)) return viewer.handle.drag(this, down);
    if (space?.scene && viewer.data.outline && !measuring && !down.shiftKey) return space.tools.drawOutline(down);
    const [isOnAxes, mode] = [down.target.matches(".nsewdrag"), view._fullLayout?.dragmode];
    if (viewer.data.select && isOnAxes && ["lasso", "select"].includes(mode)) return this.drawOutline(down, mode === "select");
    if (!viewer.data.pick && !measuring) return;
    const pressed = this.hovered;
    const released = (up) => {
      const point = viewer.data.pick === "anywhere" && isOnAxes ? { trace: 0, row: null, place: this.onAxes(down) } : this.under(up) || pressed;
      if (!point || !isClick(down, up)) return;
      if (measuring) return space.tools.measure(point.place);
      const place = plus(view.layout.meta?.origin ?? [0, 0], point.place);
      viewer.tell({ pick: { panel: this.index, trace: point.trace, row: point.row, point: place } });
    };
    window.addEventListener("pointerup", released, { once: true, capture: true });
  }

  // The label of a point on a surface or among the splats. Plotly labels its own markers.
  describe(point) {
    const [origin, names] = [this.view.layout?.meta?.origin, this.spec.names];
    if (!point?.shown || !this.pointer) return void (this.tip.textContent = "");
    const { title, categories, digits } = point.shown;
    const value = categories ? categories[point.value] : Number.isFinite(point.value) ? Number(point.value.toPrecision(digits)) : "none";
    // The scene holds its places in float32, which is good for five digits of its size.
    const place = point.place.map((offset, axis) => rounded(origin[axis] + offset, this.view._fullLayout.scene[`${"xyz"[axis]}axis`].range));
    const lines = [digits && `${title} ${value}`, point.row !== null && `row ${point.row}`, ...place.map((at, axis) => `${names[axis]} ${at}`)];
    this.tip.textContent = lines.filter(Boolean).join("\n");
    const box = this.box.getBoundingClientRect();
    const left = clamp(this.pointer.clientX - box.left + 14, 0, box.width - this.tip.offsetWidth);
    const top = clamp(this.pointer.clientY - box.top + 14, 0, box.height - this.tip.offsetHeight);
    Object.assign(this.tip.style, { left: `${left}px`, top: `${top}px` });
  }

  // A browser allows only a few WebGL contexts.
  purge() {
    const gl = this.space?.scene?.glplot.gl;
    if (this.figure) this.viewer.Plotly.purge(this.view);
    gl?.getExtension("WEBGL_lose_context")?.loseContext();
    this.figure = null;
  }

  remove() {
    this.watcher.disconnect();
    this.space?.remove();
    this.purge();
    this.box.remove();
  }
}
