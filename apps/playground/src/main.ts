import { Connection } from "./connection.ts";
import { find } from "./dom.ts";
import { Playground } from "./playground.ts";
import { RunsView } from "./runs/runs-view.ts";

const connection = new Connection();
new Playground(connection);
const runsView = new RunsView(connection);

/** The address says which view is open: `#runs`, with its filter as a query, or else the playground. */
function showView(): void {
  const [name, query = ""] = location.hash.split("?", 2);
  const showsRuns = name === "#runs";
  find("#playground").hidden = find("#samples").hidden = showsRuns;
  find("#runs-view").hidden = !showsRuns;
  find("#to-playground").ariaCurrent = showsRuns ? null : "page";
  find("#to-runs").ariaCurrent = showsRuns ? "page" : null;
  if (showsRuns) runsView.open(new URLSearchParams(query));
  else runsView.close();
}

addEventListener("hashchange", showView);
showView();
