// What an app gives the binary, and gets from it.
import type { Target } from "@proto/job";
import type { Tensor } from "@proto/model";
import { Card } from "../../components/Page";
import { Table } from "../../components/Table";

const short = (value: number) => Number(value.toPrecision(6));

const byChannel = (values: number[]) => (new Set(values).size > 1 ? values : values.slice(0, 1)).map(short).join(", ");

function remarksOn({ channelsLast, modelDtype, mean, std }: Tensor): string {
  return [
    channelsLast && "channels last",
    mean.length > 0 && `pixels, less ${byChannel(mean)} and divided by ${byChannel(std)}`,
    modelDtype && `${modelDtype} in the model`,
  ]
    .filter(Boolean)
    .join("; ");
}

export function Signatures({ target: { report, soc } }: { target: Target }) {
  if (!report?.signatures.length) return null;
  const rows = report.signatures.flatMap(({ graph, inputs, outputs }) => [
    ...inputs.map((tensor) => ({ graph, end: "input", tensor })),
    ...outputs.map((tensor) => ({ graph, end: "output", tensor })),
  ]);
  const isQuantized = rows.some(({ tensor }) => tensor.scale > 0);
  return (
    <Card title="Inputs and outputs" note={soc}>
      <Table
        label="Inputs and outputs"
        first={8}
        rows={rows}
        columns={[
          report.signatures.length > 1 && { title: "Graph", kind: "mono", cell: (row) => row.graph },
          { title: "End", untitled: true, kind: "muted", cell: (row) => row.end },
          { title: "Name", kind: "mono", cell: ({ tensor }) => tensor.name },
          { title: "Type", kind: "mono", cell: ({ tensor }) => tensor.dtype },
          { title: "Shape", kind: "mono", cell: ({ tensor }) => tensor.shape.join("x") || "scalar" },
          isQuantized && {
            title: "Scale",
            kind: "number",
            cell: ({ tensor }) => tensor.scale > 0 && short(tensor.scale),
          },
          isQuantized && {
            title: "Zero point",
            kind: "number",
            cell: ({ tensor }) => tensor.scale > 0 && String(tensor.zeroPoint),
          },
          { title: "Remarks", untitled: true, kind: "wide muted", cell: ({ tensor }) => remarksOn(tensor) },
        ]}
      />
      {isQuantized && <footer>A real value is the stored one, less the zero point, times the scale.</footer>}
    </Card>
  );
}
