// A binary against the float model, by layer.
import type { Target } from "@proto/job";
import { Line, LineChart, ReferenceLine, XAxis, YAxis } from "recharts";
import { AXIS, Chart, Grid, MARGIN, STILL, Tip } from "../../components/Chart";
import { Card } from "../../components/Page";
import { Table } from "../../components/Table";
import { decibels, percent } from "../../text/units";
import { Sqnr } from "./Accuracy";

export function Shares({ target: { layers: report, soc } }: { target: Target }) {
  if (!report?.shares.length) return null;
  return (
    <Card title="Each layer's own error" note={`${soc} · simulated on the CPU`}>
      <Table
        label="Own errors"
        first={8}
        rows={report.shares}
        columns={[
          {
            title: "Layer",
            kind: "wide mono",
            cell: (share) => <span title={share.node}>{share.layer || share.node}</span>,
          },
          { title: "Operator", kind: "mono muted minor", cell: (share) => share.operator },
          { title: "By its values", kind: "number", cell: (share) => percent(share.valuesShare) },
          { title: "By its weights", kind: "number", cell: (share) => percent(share.weightsShare) },
        ]}
      />
    </Card>
  );
}

export function Layers({ target: { layers: report, validation, soc } }: { target: Target }) {
  if (!report?.layers.length) return null;
  const gate = validation?.minSqnrDb ?? 0;
  const points = report.layers.map((layer, index) => ({ ...layer, place: index + 1 }));
  const bad = points.findIndex(({ node }) => node === report.firstBadNode);
  return (
    // Layers are always compared on the emulator, wherever the outputs came from.
    <Card title="Accuracy by layer" note={soc} emulated>
      <Chart caption="SQNR in dB of each layer, in the order in which they run. The dashed line is the gate.">
        <LineChart data={points} margin={MARGIN} aria-label="SQNR of each layer">
          <Grid />
          <XAxis {...AXIS} dataKey="place" padding={{ left: 12, right: 12 }} />
          <YAxis {...AXIS} width="auto" domain={["auto", "auto"]} allowDecimals={false} />
          <Tip points={points} describe={(layer) => `${layer.layer || layer.node}: ${decibels(layer.sqnrDb)}`} />
          <ReferenceLine y={gate} ifOverflow="extendDomain" />
          <Line {...STILL} dataKey="sqnrDb" dot={points.length <= 60} />
        </LineChart>
      </Chart>
      <Table
        label="Layers"
        // Opens at the first bad one, wherever that is.
        from={Math.max(0, Math.min(bad - 2, points.length - 8))}
        first={8}
        rows={points}
        classOf={({ node }) => (node === report.firstBadNode ? "chosen tone-bad" : undefined)}
        columns={[
          { title: "#", kind: "number muted", cell: (layer) => layer.place },
          {
            title: "Layer",
            kind: "wide mono",
            cell: (layer) => <span title={layer.node}>{layer.layer || layer.node}</span>,
          },
          { title: "Operator", kind: "mono muted minor", cell: (layer) => layer.operator },
          { title: "Source", kind: "mono muted minor", optional: true, cell: (layer) => layer.source },
          { title: "SQNR", kind: "number", cell: (layer) => <Sqnr value={layer.sqnrDb} gate={gate} /> },
        ]}
      />
    </Card>
  );
}
