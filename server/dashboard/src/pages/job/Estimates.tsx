// How long an inference may take, by the compiler's prediction, and the layers in which the cost lies.
import type { Target } from "@proto/job";
import type { Estimate } from "@proto/report";
import { Card, Facts } from "../../components/Page";
import { Table } from "../../components/Table";
import { bytes, compact, millis } from "../../text/units";

function OneEstimate({ estimate, note }: { estimate: Estimate; note: string }) {
  const { cycles, latencyMs, lowMs, highMs, notCounted, layers } = estimate;
  return (
    <Card title="Estimate, not measured" note={note}>
      <Facts
        as="figures"
        of={[
          ["About", latencyMs !== undefined && millis(latencyMs)],
          ["Nine in ten lie within", latencyMs !== undefined && `${millis(lowMs)} to ${millis(highMs)}`],
          ["Predicted cycles", cycles !== undefined && compact(cycles)],
          ["Multiply-adds", layers.length > 0 && compact(estimate.multiplyAdds)],
        ]}
      />
      <p className="padded muted">
        {estimate.withheld} {estimate.basis}
        {notCounted.length > 0 && ` Not counted, as they run on the CPU: ${notCounted.join(", ")}.`}
      </p>
      {layers.length > 0 && (
        <Table
          label="Costliest layers"
          rows={layers}
          columns={[
            { title: "Node", kind: "mono", cell: (layer) => layer.node },
            { title: "Layer", kind: "mono", cell: (layer) => layer.layer },
            { title: "Multiply-adds", kind: "number", cell: (layer) => compact(layer.multiplyAdds) },
            { title: "Weights and results", kind: "number", cell: (layer) => bytes(layer.sizeBytes) },
          ]}
        />
      )}
    </Card>
  );
}

export function Estimates({ target: { report, estimates, soc } }: { target: Target }) {
  const all = report?.estimate ? [report.estimate, ...report.estimate.otherGraphs] : estimates;
  return all.map((estimate, index) => (
    <OneEstimate
      key={index}
      estimate={estimate}
      note={all.length > 1 ? `${soc} · ${estimate.binary || estimate.graph}` : soc}
    />
  ));
}
