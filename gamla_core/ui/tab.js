// The browser half of tab.py: what a tab needs on every page.

// Streamlit makes a step in the history of each changed setting, and drops the settings when the page changes.
function keepSettingsOutOfHistory() {
  const push = history.pushState.bind(history);
  history.pushState = (state, unused, address) => {
    const { pathname, search } = new URL(address, location);
    if (pathname === location.pathname) history.replaceState(state, unused, address);
    else push(state, unused, pathname + (search || location.search));
  };
}

// A restarted app knows nothing of this tab but its address.
function reloadWhenTheAppIsBack() {
  const app = document.querySelector("[data-testid=stApp]");
  const changed = () => app.dataset.testConnectionState === "CONNECTED" && location.reload();
  new MutationObserver(changed).observe(app, { attributeFilter: ["data-test-connection-state"] });
}

// A number out of range stays on the screen and never reaches Python, which would go on with the one before it.
function waitForValidNumbers(click) {
  const invalid = document.querySelector("input[aria-invalid=true]");
  if (invalid && click.target.closest("[class*=st-key-download], [data-testid=stBaseButton-primary]")) {
    click.stopPropagation();
    invalid.focus();
  }
}

export default function ({ data: files }) {
  if (!window.gamlaFetched) {
    window.gamlaFetched = new Set();
    keepSettingsOutOfHistory();
    reloadWhenTheAppIsBack();
    document.addEventListener("click", waitForValidNumbers, true);
  }
  for (const href of files.filter((file) => !window.gamlaFetched.has(file))) {
    window.gamlaFetched.add(href);
    Object.assign(document.createElement("a"), { href, download: "" }).click();
  }
}
