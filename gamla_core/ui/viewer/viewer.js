// The component: a row of panels over a rack of sliders. It draws what Python sent, and tells Python what the user did.

const LIVE_PATIENCE_MS = 1000;
// The main view leaves this much of the window to what follows it.
const BELOW_PX = 84;
const TALLEST = 1.1;

const fillWindow = () => document.querySelector(".gamla-viewer")?.gamlaViewer.fillWindow();

class Viewer {
  constructor(parent) {
    this.root = element(parent, "div", "gamla-viewer");
    this.row = element(this.root, "div", "gamla-panels");
    this.rack = element(this.root, "div", "gamla-sliders");
    this.root.gamlaViewer = this;
    Object.assign(this, { panels: [], sliders: [], handle: new Handle(this), told: 0, unheard: {}, picks: [] });
  }

  get upToDate() {
    return this.data.heard >= this.told;
  }

  receive(data, send) {
    Object.assign(this, { data, send });
    const { upToDate } = this;
    if (upToDate) this.unheard = {};
    this.picks = this.picks.filter((pick) => pick.stamp > data.heard);
    while (this.sliders.length > data.sliders.length) this.sliders.pop().box.remove();
    data.sliders.forEach((spec, i) => (this.sliders[i] ??= new Slider(this)).configure(spec, upToDate));
    this.rack.classList.toggle("gamla-paired", data.sliders.some((spec) => spec.clips));
    this.fillWindow();
    const movers = [...this.sliders, this.handle];
    const held = movers.find((mover) => mover.held);
    this.leading = held ?? (upToDate ? null : movers.find((mover) => mover === this.last));
    if (held?.live && upToDate && held.value !== held.spec.value) held.report();
    this.redraw();
  }

  // The first viewer of a page grows to the window's height, if it shows something in space.
  fillWindow() {
    const isMain = this.data.panels.some((spec) => spec.solid) && document.querySelector(".gamla-viewer") === this.root;
    const top = this.root.getBoundingClientRect().top + (this.root.closest("[data-testid=stMain]")?.scrollTop ?? 0);
    const room = isMain ? innerHeight - top - Math.max(this.rack.offsetHeight + 30, BELOW_PX) : 0;
    // A panel that is much higher than wide shows nothing more.
    const useful = (TALLEST * this.root.clientWidth) / this.data.panels.length;
    if (!document.fullscreenElement) this.row.style.height = `${Math.max(this.data.height, Math.round(Math.min(room, useful)))}px`;
  }

  follow(mover) {
    this.leading = this.last = mover;
    if (mover.live && (this.upToDate || Date.now() - this.told > LIVE_PATIENCE_MS)) mover.report();
    this.refresh();
  }

  // Streamlit may merge quick events into the last, so each repeats the slider moves and picks not yet answered.
  tell({ pick, ...event }) {
    this.told = Math.max(Date.now(), this.told + 1);
    if (pick) this.picks.push({ ...pick, stamp: this.told });
    this.send("event", { ...event, sliders: { ...this.unheard }, picks: [...this.picks], stamp: this.told });
  }

  redraw() {
    this.stale = true;
    this.refresh();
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
    const changes = this.leading.changes();
    this.leading = null;
    const moves = this.panels.map((panel) => {
      const own = changes.filter((change) => change.panel === panel.index);
      panel.space?.repaint();
      return own.length && panel.move(own);
    });
    await Promise.all(moves);
    await new Promise(requestAnimationFrame);
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const viewer = (parentElement.gamlaViewer ??= new Viewer(parentElement));
  // What stands above the view may still be loading, and so change its height.
  window.onresize = fillWindow;
  (window.gamlaPageWatcher ??= new ResizeObserver(() => requestAnimationFrame(fillWindow))).observe(document.querySelector("[data-testid=stMainBlockContainer]"));
  viewer.receive(data, setStateValue);
  return () => setTimeout(() => viewer.root.isConnected || viewer.panels.splice(0).forEach((panel) => panel.remove()));
}
