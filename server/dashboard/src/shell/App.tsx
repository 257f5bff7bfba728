import { Compass, Unplug } from "lucide-react";
import { useEffect, useRef } from "react";
import { Redirect, Route, Switch, useLocation } from "wouter";
import { usePulse } from "../api/session";
import { Empty, Loaded, Note } from "../components/Feedback";
import { Page } from "../components/Page";
import { BatchesPage } from "../pages/batches/BatchesPage";
import { BatchPage } from "../pages/batches/BatchPage";
import { ComparePage } from "../pages/ComparePage";
import { DevicesPage } from "../pages/DevicesPage";
import { ExplainPage } from "../pages/ExplainPage";
import { JobPage } from "../pages/job/JobPage";
import { JobsPage } from "../pages/JobsPage";
import { OverviewPage } from "../pages/overview/OverviewPage";
import { SocsPage } from "../pages/SocsPage";
import { SubmissionNote } from "../pages/submit/SubmissionNote";
import { SubmitPage } from "../pages/submit/SubmitPage";
import { Boundary } from "./Boundary";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

function focusSearch(event: KeyboardEvent) {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  const typing =
    event.target instanceof Element && event.target.matches("textarea, select, input:not([type=checkbox])");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || typing || !search) return;
  event.preventDefault();
  search.focus();
}

function Views({ stale }: { stale: boolean }) {
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  useEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);
  return (
    <main id="main" ref={main} tabIndex={-1}>
      <div className="stale" role="status">
        {stale && (
          <Note tone="warn" icon={Unplug}>
            The server does not answer, so this may be out of date. Trying again.
          </Note>
        )}
        {path !== "/submit" && <SubmissionNote />}
      </div>
      <Boundary key={path}>
        <Switch>
          <Route path="/" component={OverviewPage} />
          <Route path="/jobs" component={JobsPage} />
          <Route path="/jobs/:id">{({ id }) => <JobPage id={id} />}</Route>
          <Route path="/compare" component={ComparePage} />
          <Route path="/submit" component={SubmitPage} />
          <Route path="/batches" component={BatchesPage} />
          <Route path="/batches/:id">{({ id }) => <BatchPage id={id} />}</Route>
          <Route path="/devices" component={DevicesPage} />
          <Route path="/socs" component={SocsPage} />
          <Route path="/explain" component={ExplainPage} />
          <Route path="/sign-in">
            <Redirect to="/" replace />
          </Route>
          <Route>
            <Page title="Not found">
              <Empty icon={Compass} title="There is no such page" />
            </Page>
          </Route>
        </Switch>
      </Boundary>
    </main>
  );
}

export function App() {
  const session = usePulse();
  return (
    <Loaded query={session}>
      {(viewer) =>
        viewer ? (
          <div className="shell">
            <a className="skip button" href="#main">
              Skip to the content
            </a>
            <Sidebar viewer={viewer} />
            <Views stale={session.isError} />
          </div>
        ) : (
          <SignIn />
        )
      }
    </Loaded>
  );
}
