import type { PoolQueue } from "@proto/dashboard_service";
import { Layers } from "lucide-react";
import { Empty } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { Table } from "../../components/Table";
import { msOf, NONE, span, whole } from "../../text/units";
import { QueueLink } from "./WaitingJobs";

export function Pools({ queues }: { queues: PoolQueue[] }) {
  const rows = queues.flatMap(({ pool, oldestWait }) => (pool ? { ...pool, oldestWait } : []));
  return (
    <Card title="Pools">
      {rows.length === 0 ? (
        <Empty icon={Layers} title="No worker has connected, and nothing is queued">
          Start <code>hexforge-worker</code>, or everything at once with <code>hexforge up</code>.
        </Empty>
      ) : (
        <Table
          label="Pools"
          rows={rows}
          columns={[
            {
              title: "Pool",
              kind: "spare",
              cell: ({ name }) => <span className="name">{name === "any" ? "Any SoC" : name}</span>,
            },
            {
              title: "Queued steps",
              kind: "number",
              cell: ({ name, queued }) => (queued > 0 ? <QueueLink pool={name}>{whole(queued)}</QueueLink> : 0),
            },
            { title: "Running", kind: "number", cell: (pool) => whole(pool.running) },
            {
              title: "Workers",
              kind: "number",
              cell: ({ workers }) => <span title={workers.join(", ")}>{workers.length}</span>,
            },
            { title: "Slots", kind: "number minor", cell: (pool) => whole(pool.slots) },
            { title: "Devices", kind: "number minor", cell: (pool) => whole(pool.devices) },
            {
              title: "Oldest wait",
              kind: "number",
              cell: ({ oldestWait }) => (oldestWait ? span(msOf(oldestWait)) : NONE),
            },
          ]}
        />
      )}
    </Card>
  );
}
