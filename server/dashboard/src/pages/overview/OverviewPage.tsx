import { DashboardService, type FailureCause, type Tally } from "@proto/dashboard_service";
import { DeviceState } from "@proto/device";
import { FleetService } from "@proto/fleet_service";
import { JobService } from "@proto/job_service";
import { CircleCheck, Smartphone } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRpc } from "../../api/queries";
import { Choice } from "../../components/Controls";
import { causeHref } from "../../components/Diagnosis";
import { Empty, Loaded, Prose } from "../../components/Feedback";
import { Card, Page } from "../../components/Page";
import { DEVICE_STATES, Emulated, Status } from "../../components/Status";
import { Bar, Table } from "../../components/Table";
import { useView } from "../../components/view";
import { nameAmong } from "../../text/devices";
import { ranEmulated } from "../../text/job";
import { count, msOf, NONE, percent, span, whole } from "../../text/units";
import { DailyJobs } from "./DailyJobs";
import { Pools } from "./Pools";
import { QueueLink, WaitingJobs } from "./WaitingJobs";

const PERIODS = ["7", "30", "90"];

function Tile({ name, value, children }: { name: string; value: string; children: ReactNode }) {
  return (
    <div className="card tile">
      <dt>{name}</dt>
      <dd>
        <strong>{value}</strong>
        <span>{children}</span>
      </dd>
    </div>
  );
}

function Totals({ total, running, queued }: { total: Tally; running: number; queued: number }) {
  const compiles = total.cacheHits + total.cacheMisses;
  return (
    <dl className="tiles">
      <Tile name="Steps running" value={whole(running)}>
        {queued > 0 ? <QueueLink>{`${whole(queued)} queued`}</QueueLink> : "0 queued"}
      </Tile>
      <Tile name="Jobs ended" value={whole(total.succeededJobs + total.failedJobs + total.cancelledJobs)}>
        {whole(total.succeededJobs)} succeeded, <Link href="/jobs?state=failed">{whole(total.failedJobs)} failed</Link>
      </Tile>
      <Tile name="Cache hit rate" value={compiles > 0 ? percent(Number(total.cacheHits) / Number(compiles)) : NONE}>
        {whole(total.cacheHits)} of {count(compiles, "compile")}
      </Tile>
      <Tile
        name="Compile time saved"
        value={total.timeSaved && msOf(total.timeSaved) > 0 ? span(msOf(total.timeSaved)) : NONE}
      >
        by the cache
      </Tile>
    </dl>
  );
}

function LastFailure({ jobId, summary }: { jobId: string; summary: string }) {
  // Only the job knows where the figures in its summary came from.
  const job = useRpc(JobService.method.getJob, { id: jobId }, { enabled: /\d/.test(summary) }).data?.job;
  const emulated = job?.targets.some((target) => target.diagnosis?.summary === summary && ranEmulated(target));
  return (
    <Link className="muted one-line" href={`/jobs/${jobId}`} title={summary}>
      <Emulated when={emulated ?? false} /> <Prose text={summary} />
    </Link>
  );
}

function Causes({ causes }: { causes: FailureCause[] }) {
  if (causes.length === 0) return <Empty icon={CircleCheck} title="No job failed in this period" />;
  const most = Number(causes[0]?.jobs);
  return (
    <ol className="list causes">
      {causes.map(({ cause, jobs, summary, lastJobId }) => (
        <li key={cause}>
          <Link className="mono" href={causeHref(cause)}>
            {cause}
          </Link>
          <Bar share={Number(jobs) / most} tone="bad" />
          <span className="number">{count(jobs, "job")}</span>
          <LastFailure jobId={lastJobId} summary={summary} />
        </li>
      ))}
    </ol>
  );
}

const URGENCY = [
  DeviceState.QUARANTINED,
  DeviceState.UNAVAILABLE,
  DeviceState.DRAINED,
  DeviceState.BUSY,
  DeviceState.IDLE,
];
const rank = (state: DeviceState) => (URGENCY.includes(state) ? URGENCY.indexOf(state) : URGENCY.length);

function Devices() {
  const query = useRpc(FleetService.method.listDevices, {}, { live: true });
  return (
    <Card title="Devices" note={query.data?.devices.length} actions={<Link href="/devices">Details</Link>}>
      <Loaded query={query}>
        {({ devices }) =>
          devices.length === 0 ? (
            <Empty icon={Smartphone} title="No farm has reported a device" />
          ) : (
            <Table
              label="Devices"
              first={6}
              rows={[...devices].sort((a, b) => rank(a.state) - rank(b.state))}
              columns={[
                {
                  title: "Device",
                  kind: "wide",
                  cell: (device) => (
                    <span className="row">
                      {nameAmong(devices, device)} <Emulated when={device.emulated} />
                    </span>
                  ),
                },
                { title: "SoC", cell: (device) => device.soc || (device.emulated ? "any" : NONE) },
                { title: "State", cell: (device) => <Status look={DEVICE_STATES[device.state]} /> },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

export function OverviewPage() {
  const view = useView();
  const days = PERIODS.find((period) => period === view.get("days")) ?? "7";
  const query = useRpc(DashboardService.method.getOverview, { days: Number(days) }, { live: true, keep: true });
  const periods = PERIODS.map((value) => ({ value, label: `${value} days` }));
  return (
    <Page
      title="Overview"
      actions={
        <Choice label="Period" value={days} options={periods} onChange={(chosen) => view.set({ days: chosen })} />
      }
    >
      <Loaded query={query}>
        {({ pools, total, days: tallies, failureCauses, ...waiting }) => (
          <>
            {total && (
              <Totals
                total={total}
                running={pools.reduce((sum, { pool }) => sum + (pool?.running ?? 0), 0)}
                queued={pools.reduce((sum, { pool }) => sum + (pool?.queued ?? 0), 0)}
              />
            )}
            <WaitingJobs overview={{ ...waiting, pools }} />
            <Pools queues={pools} />
            <div className="halves">
              <div className="stack">
                <DailyJobs days={tallies} />
                <Devices />
              </div>
              <Card title="Top causes of failure">
                <Causes causes={failureCauses} />
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
