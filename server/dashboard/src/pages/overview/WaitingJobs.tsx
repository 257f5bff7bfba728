import type { GetOverviewResponse } from "@proto/dashboard_service";
import { X } from "lucide-react";
import { Link } from "wouter";
import { useSession } from "../../api/session";
import { Prose } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { Table } from "../../components/Table";
import { Elapsed } from "../../components/Time";
import { useView } from "../../components/view";
import { UNNAMED_LLM } from "../../text/job";

const ID = "waiting";

/** A count of queued steps, which leads to the jobs that they belong to. */
export function QueueLink({ pool = "", children }: { pool?: string; children: string }) {
  const view = useView();
  return (
    <Link replace href={view.href({ pool })} onClick={() => document.getElementById(ID)?.focus()}>
      {children}
    </Link>
  );
}

type Queues = Pick<GetOverviewResponse, "waitingJobs" | "moreMayWait" | "pools">;

export function WaitingJobs({ overview: { waitingJobs, moreMayWait, pools } }: { overview: Queues }) {
  const view = useView();
  const own = useSession().data?.project;
  const pool = view.get("pool");
  if (waitingJobs.length === 0 && !pools.some((queue) => queue.pool?.queued)) return null;
  const jobs = waitingJobs.filter((job) => !pool || job.pools.includes(pool));
  return (
    <div id={ID} tabIndex={-1}>
      <Card
        title="Waiting jobs"
        note={jobs.length}
        actions={
          pool && (
            <Link className="button" replace href={view.href({ pool: "" })} title="Remove this filter">
              <span className="clamp short">Pool {pool}</span> <X aria-hidden />
            </Link>
          )
        }
      >
        {jobs.length === 0 ? (
          <p className="padded muted">
            No job of yours waits here. A pool's queue also counts the steps of other projects, whose jobs only an admin
            sees.
          </p>
        ) : (
          <Table
            label="Waiting jobs"
            first={8}
            rows={jobs}
            keyOf={({ id }) => id}
            columns={[
              {
                title: "Job",
                cell: ({ id, model, project }) => (
                  <div className="model">
                    {project === own ? (
                      <Link className="name" href={`/jobs/${id}`}>
                        {model || UNNAMED_LLM}
                      </Link>
                    ) : (
                      <span className="name">{model || UNNAMED_LLM}</span>
                    )}
                    <small className="mono">{id}</small>
                  </div>
                ),
              },
              jobs.some(({ project }) => project !== own) && { title: "Project", cell: (job) => job.project },
              { title: "By", kind: "muted", cell: (job) => <span className="clamp short">{job.submitter}</span> },
              {
                title: "Why it waits",
                kind: "wide",
                cell: ({ reasons }) =>
                  reasons.map((reason) => (
                    <div key={reason}>
                      <Prose text={reason} />
                    </div>
                  )),
              },
              { title: "Age", kind: "number minor muted", cell: (job) => <Elapsed from={job.createTime} /> },
            ]}
          />
        )}
        {moreMayWait && <footer>Only the oldest jobs are listed.</footer>}
      </Card>
    </div>
  );
}
