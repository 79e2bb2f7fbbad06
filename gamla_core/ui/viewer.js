// The browser half of viewer.py. It draws what Python sent and computes nothing but blends between frames.

const ARRAYS = { u1: Uint8Array, f4: Float32Array, f8: Float64Array };
// For each axis that can be up: the directions to the right, upwards and towards the eye in the first view.
const VIEWS = {
  z: [[0.86, 0.51, 0], [-0.23, 0.38, 0.9], [0.46, -0.77, 0.44]],
  y: [[0.94, 0, -0.34], [-0.09, 0.97, -0.24], [0.33, 0.26, 0.91]],
};
const HALF_VIEW = Math.tan(Math.PI / 8);
const LABELS_PX = { aside: 62, above: 10, below: 26 };
const LINE_ON_DARK = "#c3ccd6";
const LETTER_Y = { width: 16, height: 16, path: "M2 1h3l3 5 3-5h3L9.3 9v6H6.7V9z" };
const FLAT_BUTTONS = ["toImage", "zoom2d", "pan2d", "resetScale2d"];
const LIVE_PATIENCE_MS = 1000;
const CAMERA_LAG_MS = 60;
const CLICK_SLOP_PX = 4;

function loadPlotly(route) {
  // Streamlit's own chart bundle also assigns window.Plotly, so ours is kept under another name.
  return (window.gamlaPlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: route });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      delete window.gamlaPlotly;
      reject(new Error("The plotting library could not be loaded. Is the app still running?"));
    };
    document.head.append(script);
  }));
}

const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

function element(parent, tag, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

function unpack(packed) {
  if (!packed.array) {
    const text = atob(packed.bdata);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    packed.array = new ARRAYS[packed.dtype](bytes.buffer);
  }
  return packed.array;
}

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

function cornersOf({ lassoPoints, range }) {
  const { x, y } = lassoPoints ?? { x: [0, 1, 1, 0].map((end) => range.x[end]), y: [0, 0, 1, 1].map((end) => range.y[end]) };
  return x.map((_, i) => [x[i], y[i]].map((value) => Number(value.toPrecision(6))));
}

const onDark = (root) => Number(getComputedStyle(root).color.match(/\d+/)[0]) > 127;

function template(root) {
  const style = getComputedStyle(root);
  const [color, family] = [style.color, style.fontFamily];
  const grid = "rgba(135, 145, 160, 0.22)";
  const axis = { gridcolor: grid, zerolinecolor: grid, linecolor: grid };
  const label = { size: 11, color: "#8b96a3" };
  // WebGL lines cannot be translucent over a clear background.
  const wall = { gridcolor: onDark(root) ? "#2e3945" : "#dbe1e8", zeroline: false, tickfont: label, title: { font: label } };
  const clear = "rgba(0, 0, 0, 0)";
  return {
    layout: {
      font: { color, family, size: 12 },
      colorway: ["#1c9099", "#f2622e", "#4e79a7", "#b07aa1", "#59a14f", "#edc948", "#9c755f"],
      paper_bgcolor: clear,
      plot_bgcolor: clear,
      modebar: { bgcolor: clear, color: "#8b96a3", activecolor: color },
      xaxis: { ...axis, automargin: true },
      yaxis: { ...axis, automargin: true },
      scene: { xaxis: wall, yaxis: wall, zaxis: wall },
    },
  };
}

// The camera in the layout can lag behind the one on screen.
const liveCamera = (view) => view._fullLayout?.scene?._scene?.getCamera();
const storedCamera = (name) => JSON.parse(sessionStorage.getItem(`gamla camera ${name}`));

// Plotly's turntable only knows z as up.
const cameraUpdate = (camera) => ({
  "scene.dragmode": camera.up.z > 0.999 ? "turntable" : "orbit",
  "scene.camera": structuredClone(camera),
});

// From as near as lets the scene's box and its labels fill the view.
function firstCamera(view, scene, upAxis = "z") {
  const [right, up, back] = VIEWS[upAxis];
  const { x = 1, y = 1, z = 1 } = scene?.aspectratio ?? {};
  const corners = [-x, x].flatMap((a) => [-y, y].flatMap((b) => [-z, z].map((c) => [a / 2, b / 2, c / 2])));
  const seen = corners.map((corner) => [right, up, back].map((axis) => axis.reduce((sum, v, i) => sum + v * corner[i], 0)));
  const slope = (pixels, labels) => (HALF_VIEW * Math.max(pixels - 2 * labels, 100)) / view.clientHeight;
  const [above, below] = [LABELS_PX.above, LABELS_PX.below].map((labels) => Math.atan(slope(view.clientHeight, labels)));
  const aside = slope(view.clientWidth, Math.min(LABELS_PX.aside, view.clientWidth / 6));
  let distance = Math.max(...seen.map(([across, , near]) => near + Math.abs(across) / aside));
  const highest = (sign) => Math.max(...seen.map(([, high, near]) => Math.atan2(sign * high, distance - near)));
  while (highest(1) + highest(-1) > above + below) distance *= 1.01;
  // The near corner hangs lowest, so the camera aims below the middle, at a point on the axis that it turns about.
  const point = (values) => Object.fromEntries(values.map((value, i) => ["xyz"[i], value]));
  const elevation = Math.asin(point(back)[upAxis]);
  const dip = elevation + (highest(-1) - below - highest(1) + above) / 2;
  const along = (length) => ({ x: 0, y: 0, z: 0, [upAxis]: length });
  const center = along(distance * (Math.sin(elevation) - Math.cos(elevation) * Math.tan(dip)));
  return { eye: point(back.map((v) => v * distance)), center, up: along(1) };
}

class Panel {
  constructor(viewer, index, isPicture) {
    Object.assign(this, { viewer, index, isPicture, dots: new Map() });
    this.box = element(viewer.row, "div", "gamla-panel");
    this.title = element(this.box, "div", "gamla-title");
    this.view = element(this.box, isPicture ? "canvas" : "div", "gamla-view");
    this.view.gamlaPanel = this;
    this.watcher = new ResizeObserver(() => {
      const size = this.view._fullLayout;
      const off = size && Math.abs(size.width - this.view.clientWidth) + Math.abs(size.height - this.view.clientHeight);
      if (off > 2 && this.view.offsetParent) viewer.Plotly.Plots.resize(this.view);
    });
    this.watcher.observe(this.view);
    this.solidButtons = [
      ...["toImage", "zoom3d", "pan3d", "orbitRotation", "tableRotation"],
      { name: "Reset the view, with y up", icon: LETTER_Y, click: () => this.resetCamera("y") },
      { name: "Reset the view", icon: viewer.Plotly.Icons.home, click: () => this.resetCamera("z") },
    ];
  }

  resetCamera(upAxis) {
    const camera = firstCamera(this.view, this.view.layout.scene, upAxis);
    this.viewer.Plotly.relayout(this.view, cameraUpdate(camera));
  }

  arrange(spec) {
    this.box.style.flex = `${spec.width} 1 0`;
    this.title.textContent = spec.title;
  }

  async draw(spec) {
    const { Plotly, data, root } = this.viewer;
    if (this.isPicture) {
      this.shape = spec.shape;
      return this.paint(unpack(spec.pixels));
    }
    const look = [getComputedStyle(root).color, spec.camera, data.select].join();
    if (spec.figure === this.figure && look === this.look && !this.moved) return;
    const { data: traces, layout } = JSON.parse(spec.figure);
    const solid = traces.some((trace) => /3d|surface|cone/.test(trace.type));
    const isMap = Boolean(layout.meta?.origin);
    layout.template = template(root);
    for (const trace of traces) if (trace.meta?.themed && onDark(root)) trace.line.color = LINE_ON_DARK;
    layout.uirevision = [spec.camera, layout.xaxis?.title?.text, layout.yaxis?.title?.text, layout.xaxis?.range].join();
    // Python draws the loop that it has heard of, in place of Plotly's.
    layout.selectionrevision = Date.now();
    if (solid) {
      const kept = (spec.camera === this.camera && liveCamera(this.view)) || storedCamera(spec.camera);
      layout.scene = { ...layout.scene, camera: structuredClone(kept ?? firstCamera(this.view, layout.scene)) };
    } else if (data.select) {
      layout.dragmode = "lasso";
    }
    this.dots.forEach((dot) => dot.remove());
    this.dots.clear();
    const first = !this.figure;
    Object.assign(this, { figure: spec.figure, look, camera: spec.camera, moved: false });
    await Plotly.react(this.view, traces, layout, {
      showSendToCloud: false,
      displaylogo: false,
      scrollZoom: solid || isMap,
      modeBarButtons: [solid ? this.solidButtons : data.select ? [...FLAT_BUTTONS, "select2d", "lasso2d"] : FLAT_BUTTONS],
      toImageButtonOptions: { filename: "gamla", scale: 2 },
    });
    if (first) this.listen();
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

  move(allFrames, share) {
    if (this.isPicture) return this.paint(blend(allFrames[0], share));
    const traces = [...new Set(allFrames.map((frames) => frames.trace))];
    const isDot = (frames) => "xy".includes(frames.name) && unpack(frames.values).length === frames.stops;
    if (this.view._fullLayout.xaxis && !liveCamera(this.view) && allFrames.every(isDot) && allFrames.length === 2 * traces.length) {
      return Promise.all(traces.map((trace) => this.moveDot(trace, allFrames, share)));
    }
    const update = {};
    for (const frames of allFrames) {
      update[frames.name] ??= traces.map(() => undefined);
      update[frames.name][traces.indexOf(frames.trace)] = blend(frames, share);
    }
    this.moved = true;
    const camera = liveCamera(this.view);
    if (camera) this.view.layout.scene.camera = camera;
    return this.viewer.Plotly.restyle(this.view, update, traces);
  }

  // Moving one marker of a flat figure would redraw the whole cloud, so an element stands in for it during a drag.
  moveDot(trace, allFrames, share) {
    const isNew = !this.dots.has(trace);
    if (isNew) this.dots.set(trace, element(this.box, "div", "gamla-dot"));
    const { color, size } = this.view.data[trace].marker;
    const [left, top] = ["x", "y"].map((name) => {
      const axis = this.view._fullLayout[`${name}axis`];
      const [value] = blend(allFrames.find((frames) => frames.trace === trace && frames.name === name), share);
      return axis._offset + axis.l2p(value) + (name === "y" ? this.view.offsetTop : 0);
    });
    Object.assign(this.dots.get(trace).style, { background: color, width: `${size}px`, left: `${left}px`, top: `${top}px` });
    this.moved = true;
    return isNew && this.viewer.Plotly.restyle(this.view, { opacity: 0 }, [trace]);
  }

  listen() {
    const { view, viewer } = this;
    view.on("plotly_relayouting", () => this.shareCamera());
    // Plotly reports before the camera has taken the last move of a drag or of the wheel.
    const shareWhenStill = () => {
      clearTimeout(this.stillness);
      this.stillness = setTimeout(() => this.shareCamera(), CAMERA_LAG_MS);
    };
    // A resize is no turn: to keep its camera would frame every later view for this panel's size.
    view.on("plotly_relayout", (change) => this.following || change.autosize || shareWhenStill());
    view.addEventListener("pointerleave", (event) => event.buttons && shareWhenStill());
    view.addEventListener("pointerup", shareWhenStill);
    // Only a sample may be drawn, so Python gets the loop and selects from all the rows.
    view.on("plotly_selected", (event) => {
      if (viewer.data.select && (event?.lassoPoints || event?.range)) viewer.tell({ loop: cornersOf(event) });
    });

    // Plotly's own click also fires when a turn starts on a point, so a pick is a release without movement.
    view.on("plotly_hover", (event) => (this.hovered = event.points[0]));
    view.on("plotly_unhover", () => (this.hovered = null));
    view.addEventListener("pointerdown", (down) => {
      if (!viewer.data.pick || down.button !== 0 || down.target.closest(".modebar, .legend")) return;
      const pressed = this.hovered;
      const released = (up) => {
        const point = this.hovered ?? pressed;
        if (!point || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > CLICK_SLOP_PX) return;
        const origin = view.layout.meta?.origin ?? [0, 0];
        const place = origin.map((shift, axis) => shift + Number(point["xyz"[axis]]));
        const number = point.customdata?.[0] ?? point.customdata;
        const row = Number.isInteger(number) && number >= 0 ? number : null;
        viewer.tell({ pick: { panel: this.index, trace: point.curveNumber, row, point: place } });
      };
      window.addEventListener("pointerup", released, { once: true, capture: true });
    }, true);
  }

  shareCamera() {
    const camera = liveCamera(this.view);
    if (!camera || this.following) return;
    sessionStorage.setItem(`gamla camera ${this.camera}`, JSON.stringify(camera));
    for (const { gamlaPanel: other } of document.querySelectorAll(".gamla-view")) {
      if (other === this || other.camera !== this.camera || !liveCamera(other.view)) continue;
      other.following = true;
      const turned = this.viewer.Plotly.relayout(other.view, cameraUpdate(camera));
      turned.finally(() => (other.following = false));
    }
  }

  remove() {
    this.watcher.disconnect();
    // A browser allows only a few WebGL contexts.
    if (this.figure) this.viewer.Plotly.purge(this.view);
    this.box.remove();
  }
}

class Slider {
  constructor(viewer) {
    this.box = element(viewer.rack, "label", "gamla-slider");
    [this.label, this.note, this.output, this.input] = ["span", "em", "output", "input"].map((tag) => element(this.box, tag));
    this.input.type = "range";
    this.input.oninput = () => {
      this.held = true;
      this.describe();
      viewer.follow(this);
    };
    this.input.onchange = () => {
      this.held = false;
      viewer.tellSliders(this);
    };
    // A drag that ends where it began fires no change.
    this.input.onpointerup = () => setTimeout(() => this.held && this.input.onchange());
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
    this.label.textContent = spec.label;
    Object.assign(this.input, { name: spec.name, min: spec.low, max: spec.high, step: spec.step ?? "any" });
    this.input.value = isNew || (upToDate && !this.held) ? spec.value : before;
    this.describe();
  }

  describe() {
    const { low, high, step, notes } = this.spec;
    const digits = Math.max(0, Math.min(20, Math.ceil(-Math.log10(step ?? ((high - low) / 200 || 1)))));
    const value = this.input.valueAsNumber;
    const wasTyped = value === this.spec.value && value === Number(value.toPrecision(4));
    this.output.textContent = wasTyped ? value : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "");
    this.note.textContent = notes[Math.round(this.share * (notes.length - 1))] ?? "";
  }
}

class Viewer {
  constructor(parent) {
    this.root = element(parent, "div", "gamla-viewer");
    this.row = element(this.root, "div", "gamla-panels");
    this.rack = element(this.root, "div", "gamla-sliders");
    Object.assign(this, { panels: [], sliders: [], told: 0, unheard: {} });
  }

  receive(data, send) {
    Object.assign(this, { data, send, stale: true });
    this.row.style.height = `${data.height}px`;
    const upToDate = data.heard >= this.told;
    if (upToDate) this.unheard = {};
    while (this.sliders.length > data.sliders.length) this.sliders.pop().box.remove();
    data.sliders.forEach((spec, i) => (this.sliders[i] ??= new Slider(this)).configure(spec, upToDate));
    const held = this.sliders.find((slider) => slider.held);
    this.leading = held ?? (upToDate ? null : this.sliders.find((slider) => slider === this.last));
    if (held?.spec.live && upToDate && held.value !== held.spec.value) this.tellSliders(held);
    this.refresh();
  }

  follow(slider) {
    this.leading = this.last = slider;
    const free = this.data.heard >= this.told || Date.now() - this.told > LIVE_PATIENCE_MS;
    if (slider.spec.live && free) this.tellSliders(slider);
    this.refresh();
  }

  tellSliders(slider) {
    this.unheard[slider.spec.name] = slider.value;
    this.tell({});
  }

  // Streamlit may merge quick events into the last, so each repeats the slider moves not yet answered.
  tell(event) {
    this.told = Math.max(Date.now(), this.told + 1);
    this.send("event", { ...event, sliders: { ...this.unheard }, stamp: this.told });
  }

  // One drawing at a time; whatever arrives meanwhile is drawn next, and only the newest of it.
  async refresh() {
    if (this.busy) return;
    this.busy = true;
    this.root.dataset.drawn = "false";
    try {
      this.Plotly ??= await loadPlotly(this.data.plotly);
      while (this.root.isConnected && (this.stale || this.leading)) {
        if (this.stale) await this.drawPanels();
        if (this.leading) await this.movePanels();
      }
      this.root.dataset.drawn = "true";
      // The server holds back its own loading until the first picture has had the processor.
      window.gamlaDrawn ??= painted().then(() => navigator.sendBeacon(this.data.drawn));
    } finally {
      this.busy = false;
    }
  }

  async drawPanels() {
    this.stale = false;
    const specs = this.data.panels;
    const kept = this.panels.findIndex((panel, i) => !specs[i] || panel.isPicture !== "pixels" in specs[i]);
    if (kept >= 0) this.panels.splice(kept).forEach((panel) => panel.remove());
    specs.forEach((spec, i) => (this.panels[i] ??= new Panel(this, i, "pixels" in spec)).arrange(spec));
    // The last panel is the flat one, if any. It is the quicker to start, so it is shown before the others begin.
    for (const panel of this.panels.toReversed()) {
      const first = !panel.figure && !panel.isPicture;
      await panel.draw(specs[panel.index]);
      if (first && panel.index && !document.hidden) await painted();
      if (!this.root.isConnected) return;
    }
  }

  async movePanels() {
    if (this.stale) return;
    const { spec, share } = this.leading;
    this.leading = null;
    const moves = this.panels.map((panel) => {
      const own = spec.frames.filter((frames) => frames.panel === panel.index);
      return own.length && panel.move(own, share);
    });
    await Promise.all(moves);
    await new Promise(requestAnimationFrame);
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const viewer = (parentElement.gamlaViewer ??= new Viewer(parentElement));
  viewer.receive(data, setStateValue);
  return () => setTimeout(() => viewer.root.isConnected || viewer.panels.splice(0).forEach((panel) => panel.remove()));
}
