import { DeviceState, type Device } from "@proto/device";
import { FleetService } from "@proto/fleet_service";
import { State, type Job } from "@proto/job";
import { JobService } from "@proto/job_service";
import { Smartphone } from "lucide-react";
import { Link } from "wouter";
import { useAction } from "../api/action";
import { refresh, useRpc } from "../api/queries";
import { call } from "../api/rpc";
import { useMay } from "../api/session";
import { ActionButton } from "../components/Controls";
import { Empty, ErrorNote, Loaded, Prose } from "../components/Feedback";
import { Facts, Page } from "../components/Page";
import { DEVICE_STATES, Emulated, Status } from "../components/Status";
import { Ago } from "../components/Time";
import { hrefOf } from "../components/view";
import { fullNameOf, nameAmong } from "../text/devices";
import { subjectOf } from "../text/job";
import { celsius, dateAndTime, NONE } from "../text/units";

/** A step of another project's has no job that this one may see. */
function CurrentStep({ id, jobs }: { id: string; jobs: Job[] }) {
  const job = jobs.find(({ steps }) => steps.some((step) => step.id === id));
  if (!job) return "a step";
  const stage = job.steps.find((step) => step.id === id)?.stage;
  return (
    <>
      <Link href={hrefOf(`/jobs/${job.id}`, { step: id })}>{subjectOf(job)}</Link>{" "}
      {stage && <span className="muted">{stage}</span>}
    </>
  );
}

function DeviceCard({ device, name, jobs }: { device: Device; name: string; jobs: Job[] }) {
  const mayChange = useMay("administer");
  const { state, readings, settings, health, reason, stepId } = device;
  const update = useAction({
    mutationFn: (change: "drain" | "release" | "enroll") =>
      call(FleetService.method.updateDevice, { device: fullNameOf(device), [change]: true }),
    onSuccess: () => refresh(FleetService.method.listDevices),
  });
  const reservation = settings?.reservation;
  const unenrolled = state === DeviceState.UNENROLLED;
  const action = (change: "drain" | "release" | "enroll", label: string, title: string) =>
    mayChange && (
      <ActionButton title={title} disabled={update.isPending} onPress={() => update.mutate(change)}>
        {label}
      </ActionButton>
    );
  return (
    <section className="card device" aria-label={name}>
      <header>
        <h2>{name}</h2>
        <Emulated when={device.emulated} />
        <span className="row end">
          <Status look={DEVICE_STATES[state]} as="pill" />
        </span>
      </header>
      <Facts
        as="figures"
        of={[
          ["SoC", device.soc || (device.emulated ? "any" : NONE)],
          ["Battery", readings?.batteryPercent === undefined ? NONE : `${readings.batteryPercent}%`],
          ["Temperature", readings?.batteryCelsius === undefined ? NONE : celsius(readings.batteryCelsius)],
        ]}
      />
      <Facts
        of={[
          ["Running", stepId && <CurrentStep id={stepId} jobs={jobs} />],
          ["Reason", reason && <Prose text={reason} />],
          ["Last fault", health?.faults.at(-1)?.summary],
          ["Cannot measure", device.unfitToMeasure],
          ["Throttling", !!readings?.thermalStatus && `level ${readings.thermalStatus} of 6`],
          [
            "Reserved",
            reservation?.expireTime && `for ${reservation.submitter} until ${dateAndTime(reservation.expireTime)}`,
          ],
          ["Product", device.product],
          ["Farm", device.farm],
          [
            "Labels",
            device.labels.length > 0 && (
              <span className="tags">
                {device.labels.map((label) => (
                  <span key={label} className="tag">
                    {label}
                  </span>
                ))}
              </span>
            ),
          ],
        ]}
      />
      <ErrorNote error={update.error} />
      <footer className="row">
        <span>
          Reported <Ago time={device.reportTime} />
        </span>
        <span className="row end">
          {unenrolled && action("enroll", "Enroll", "Let its farm use it")}
          {(settings?.drained === true || health?.quarantined === true || reservation) &&
            action("release", "Release", "End its drain, reservation and quarantine")}
          {!unenrolled &&
            !settings?.drained &&
            action("drain", "Drain", "Let it finish its step, and give it no other")}
        </span>
      </footer>
    </section>
  );
}

export function DevicesPage() {
  const query = useRpc(FleetService.method.listDevices, {}, { live: true });
  const devices = query.data?.devices ?? [];
  const busy = devices.some(({ stepId }) => stepId);
  const jobs = useRpc(
    JobService.method.listJobs,
    { state: State.RUNNING, pageSize: 200 },
    { live: true, enabled: busy },
  ).data?.jobs;
  const summary = [...new Set(devices.map(({ state }) => state))]
    .sort()
    .map(
      (state) =>
        `${devices.filter((device) => device.state === state).length} ${DEVICE_STATES[state].word.toLowerCase()}`,
    );
  return (
    <Page title="Devices" about={summary.join(" · ")}>
      <Loaded query={query}>
        {() =>
          devices.length === 0 ? (
            <Empty icon={Smartphone} title="No farm has reported a device">
              Start <code>hexforge-farm</code> on the host that the phones are plugged into.
            </Empty>
          ) : (
            <div className="devices">
              {devices.map((device) => (
                <DeviceCard
                  key={fullNameOf(device)}
                  device={device}
                  name={nameAmong(devices, device)}
                  jobs={jobs ?? []}
                />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
