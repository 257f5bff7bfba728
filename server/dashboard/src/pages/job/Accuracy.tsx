// A binary against the float model: by output, by layer, and for a language model by token.
import type { Target } from "@proto/job";
import { InputSource, type OutputAccuracy } from "@proto/report";
import { Line, LineChart, ReferenceLine, XAxis, YAxis } from "recharts";
import { AXIS, Chart, Grid, MARGIN, STILL, Tip } from "../../components/Chart";
import { Card, Facts } from "../../components/Page";
import { Bar, Table } from "../../components/Table";
import { agreementOf, sqnrOf } from "../../text/job";
import { count, decibels, msOf, NONE, percent, span } from "../../text/units";

const SOURCES: Record<InputSource, string> = {
  [InputSource.UNSPECIFIED]: "inputs of unknown source",
  [InputSource.HELD_OUT]: "held-out inputs",
  [InputSource.EXAMPLE]: "the model's example inputs",
  [InputSource.RANDOM]: "random inputs",
  [InputSource.EXAMPLE_AND_RANDOM]: "the model's example and random inputs like it",
  [InputSource.CALIBRATION]: "the calibration inputs, which flatter the model",
};

// About what fp16 reaches.
const FULL_BAR_DB = 70;

export const outputName = ({ graph, name }: OutputAccuracy) =>
  graph && graph !== "forward" ? `${graph}:${name}` : name;

function Sqnr({ value, gate }: { value: number; gate: number }) {
  return (
    <span className="row tight">
      {value < gate && <span className="tag tone-bad toned">below the gate</span>}
      <Bar share={value / FULL_BAR_DB} tone={value < gate ? "bad" : "good"} />
      <span className="figure">{decibels(value)}</span>
    </span>
  );
}

function Agreement({ value, gate }: { value?: number; gate: number }) {
  if (value === undefined) return NONE;
  return (
    <span className="row tight">
      {value < gate && <span className="tag tone-bad toned">below the gate</span>}
      {percent(value)}
    </span>
  );
}

function OutputSqnr({ output, gate }: { output: OutputAccuracy; gate: number }) {
  if (output.allZero) {
    return (
      <span className="tag tone-warn toned" title="Both sides gave only zeros, which proves nothing">
        all zeros
      </span>
    );
  }
  const value = sqnrOf(output);
  return value === undefined ? NONE : <Sqnr value={value} gate={gate} />;
}

function OutputName({ output }: { output: OutputAccuracy }) {
  const part = output.weakestPart;
  return (
    <>
      <span className="mono">{outputName(output)}</span>
      {part && (
        <div className="muted">
          Weakest part: {part.place}
          {output.agreement === undefined && `, at ${decibels(part.sqnrDb)}`}
        </div>
      )}
      {output.floatModelNan && <div className="muted">The float model gives NaN</div>}
    </>
  );
}

const twinText = (twin: string) => twin && `What ran is a twin of the binary, compiled ${twin}. `;

export function Accuracy({ target: { validation, soc } }: { target: Target }) {
  if (!validation) return null;
  const { outputs, minSqnrDb, minAgreement, samples, inputSource, device, emulated, twin, passed } = validation;
  const hasIntegers = outputs.some((output) => output.agreement !== undefined);
  const gates = decibels(minSqnrDb) + (hasIntegers ? `, and ${percent(minAgreement)} agreement for integers` : "");
  return (
    <Card title="Accuracy" note={soc} emulated={emulated}>
      {outputs.length > 0 && (
        <Table
          label="Outputs"
          first={8}
          rows={outputs}
          columns={[
            { title: "Output", kind: "wide", cell: (output) => <OutputName output={output} /> },
            { title: "SQNR", kind: "number", cell: (output) => <OutputSqnr output={output} gate={minSqnrDb} /> },
            hasIntegers && {
              title: "Agreement",
              kind: "number",
              cell: (output) => <Agreement value={agreementOf(output)} gate={passed ? 0 : minAgreement} />,
            },
            { title: "Cosine", kind: "number", cell: (output) => (output.allZero ? NONE : output.cosine.toFixed(5)) },
            {
              title: "Largest error",
              kind: "number",
              cell: (output) => (output.allZero ? NONE : output.maxAbsError.toPrecision(3)),
            },
            {
              title: "Top-1",
              kind: "number",
              cell: ({ top1Agreement }) => (top1Agreement === undefined ? NONE : percent(top1Agreement)),
            },
          ]}
        />
      )}
      <footer>
        {count(samples, "sample")} of {SOURCES[inputSource]}, on {device}. {twinText(twin)}
        {outputs.length > 0 ? `The gate is ${gates}.` : "There was no float model to compare with."}
      </footer>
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

export function Answer({ target: { generation, soc } }: { target: Target }) {
  if (!generation) return null;
  const { agreement, comparedTokens, timeToFirstToken, tokensPerSecond } = generation;
  return (
    <Card title="Generated text" note={soc} emulated={generation.emulated}>
      <Facts
        as="figures"
        of={[
          ["Agreement", comparedTokens > 0 && `${percent(agreement)} of ${count(comparedTokens, "token")}`],
          ["Gate", comparedTokens > 0 && percent(generation.minAgreement)],
          ["Prompt", count(generation.promptTokens, "token")],
          ["First token", timeToFirstToken && span(msOf(timeToFirstToken))],
          ["Tokens a second", tokensPerSecond?.toFixed(1)],
        ]}
      />
      <Facts
        of={[
          [`On ${generation.device}`, <samp>{generation.text}</samp>],
          ["Float model", generation.floatText && <samp>{generation.floatText}</samp>],
        ]}
      />
      {generation.twin && <footer>{twinText(generation.twin)}</footer>}
    </Card>
  );
}
