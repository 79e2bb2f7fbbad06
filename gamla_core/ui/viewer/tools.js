// The toolbar of a 3D panel, and what the pointer does there: outlining, measuring and centring.

const SIZE_STEP = 1.3;

class Tools {
  constructor(space) {
    Object.assign(this, { space, viewer: space.viewer, buttons: {} });
    this.bar = element(space.panel.box, "div", "gamla-tools");
    for (const side of ["Top", "Front", "Side"]) {
      this.add(side, `From the ${side.toLowerCase()}; click again for the opposite view`, () => this.lookFrom(side));
    }
    this.add("Ortho", "Orthographic camera", () => space.aim(projected(space.camera, !isOrtho(space.camera))));
    this.add("Axes", "Show the axes", () => this.prefer("no axes", !recall("no axes")));
    this.add("−", "Smaller points", () => this.prefer("point size", Math.max(space.pointSize / SIZE_STEP, 0.2)));
    this.add("+", "Larger points", () => this.prefer("point size", Math.min(space.pointSize * SIZE_STEP, 5)));
    this.add("Measure", "Measure between two clicks", () => {
      this.measuring = !this.measuring;
      if (space.ends.splice(0).length === 2) this.viewer.tell({ measure: [] });
      this.update();
    });
    this.add("Full screen", "Full screen", () => (document.fullscreenElement ? document.exitFullscreen() : this.viewer.root.requestFullscreen()));
  }

  get hint() {
    return this.measuring ? ["Click the first point", "Click the second point", "Measuring…"][this.space.ends.length] : "";
  }

  add(text, title, onclick) {
    this.buttons[text] = Object.assign(element(this.bar, "button"), { textContent: text, title, onclick });
  }

  update() {
    const { space, buttons } = this;
    const pressed = { Ortho: isOrtho(space.camera), Axes: !recall("no axes"), Measure: Boolean(this.measuring) };
    for (const [name, value] of Object.entries(pressed)) buttons[name].ariaPressed = value;
    buttons["−"].hidden = buttons["+"].hidden = !space.splats.spec && !space.view.data.some((trace) => trace.meta?.cloud);
    buttons.Measure.hidden = !space.meta.true_aspect;
    space.view.classList.toggle("gamla-aiming", Boolean(this.measuring || this.viewer.data.outline));
    space.drawMarks();
  }

  forget() {
    this.space.ends = [];
    this.measuring = false;
  }

  prefer(name, value) {
    keep(name, value);
    new Set(allPanels().map((panel) => panel.viewer)).forEach((viewer) => viewer.redraw());
  }

  lookFrom(side, upward = this.space.upward) {
    const { space } = this;
    const { up, [side]: back } = VIEWS[upward];
    const isThere = side !== "first" && dot(unit(toEye(space.camera)), back) > 0.9999;
    space.aim(space.framed(scaled(back, isThere ? -1 : 1), up, { ...space.camera, upward }, space.area));
  }

  drawOutline(down) {
    const { space, viewer } = this;
    const placeOf = (pointer) => space.onScreen(pointer).map((value) => Number(value.toFixed(4)));
    space.panel.outline.draw(down, viewer.data.outline === "rectangle", placeOf, (loop) => {
      viewer.tell({ loop, view: space.screenRows() });
      // What can be done with the rows is offered on the page.
      if (document.fullscreenElement) document.exitFullscreen();
    });
  }

  measure(place) {
    const { space } = this;
    space.ends = [...(space.ends.length < 2 ? space.ends : []), place];
    const ends = space.ends.map((end) => plus(end, space.meta.origin));
    if (ends.length === 2) this.viewer.tell({ measure: ends, panel: space.panel.index });
    space.drawMarks();
  }

  centre(place) {
    const { toWorld, camera } = this.space;
    this.space.aim(lookingAt(camera, place.map((value, axis) => toWorld[5 * axis] * value + toWorld[12 + axis])));
  }

  // Plotly's orthographic zoom scales the scene about its own middle, so the camera must follow.
  followZoom(before) {
    const { camera, scene } = this.space;
    const { eye, center, up } = lookingAt(camera, scaled(listed(camera.center), camera.zoom / before));
    scene.camera.lookAt(...[eye, center, up].map(listed));
  }

  // Plotly's own snapshot draws the figure anew, without the splats.
  snapshot() {
    const { glplot } = this.space.scene;
    glplot.redraw();
    Object.assign(document.createElement("a"), { href: glplot.canvas.toDataURL(), download: "gamla.png" }).click();
  }
}
