// A binary against the float model, by output.
import type { Target } from "@proto/job";
import { InputSource, type Interval, type OutputAccuracy } from "@proto/report";
import { Card } from "../../components/Page";
import { Bar, Table } from "../../components/Table";
import { cosine, dropOf, intervalText, points } from "../../text/intervals";
import { agreementOf, sqnrOf } from "../../text/job";
import { count, decibels, NONE, percent } from "../../text/units";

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

export function Sqnr({ value, gate }: { value: number; gate: number }) {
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

function Spread({ of, text }: { of?: Interval; text: (value: number) => string }) {
  return (
    of && (
      <div className="muted" title="The 95% interval, and how many samples it rests on">
        {intervalText(of, text)}
      </div>
    )
  );
}

function Figure({ value, interval, text }: { value?: number; interval?: Interval; text: (value: number) => string }) {
  if (value === undefined) return NONE;
  return (
    <>
      {text(value)}
      <Spread of={interval} text={text} />
    </>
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

export const twinText = (twin: string) => twin && `What ran is a twin of the binary, compiled ${twin}. `;

export function Accuracy({ target: { validation, simulation, soc } }: { target: Target }) {
  if (!validation) return null;
  const { outputs, minSqnrDb, minAgreement, samples, inputSource, device, emulated, twin, passed } = validation;
  const hasIntegers = outputs.some((output) => output.agreement !== undefined);
  const { minCosine, maxAccuracyDrop } = validation;
  const gates = [
    decibels(minSqnrDb),
    hasIntegers && `${percent(minAgreement)} agreement for integers`,
    minCosine !== undefined && `a cosine of ${minCosine}`,
    maxAccuracyDrop !== undefined && `a drop of at most ${points(maxAccuracyDrop)}`,
  ]
    .filter(Boolean)
    .join(", and ");
  const hasLabels = outputs.some((output) => output.accuracy);
  const simulated = (output: OutputAccuracy) => {
    const own = simulation?.outputs[outputs.indexOf(output)];
    return own && sqnrOf(own);
  };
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
            !!simulation && {
              title: "Simulated",
              kind: "number",
              cell: (output) => <Figure value={simulated(output)} text={decibels} />,
            },
            hasIntegers && {
              title: "Agreement",
              kind: "number",
              cell: (output) => (
                <>
                  <Agreement value={agreementOf(output)} gate={passed ? 0 : minAgreement} />
                  <Spread of={output.agreement === undefined ? undefined : output.agreementInterval} text={percent} />
                </>
              ),
            },
            {
              title: "Cosine",
              kind: "number",
              cell: (output) =>
                output.allZero ? (
                  NONE
                ) : (
                  <Figure value={output.meanCosine ?? output.cosine} interval={output.cosineInterval} text={cosine} />
                ),
            },
            {
              title: "Largest error",
              kind: "number",
              cell: (output) => (output.allZero ? NONE : output.maxAbsError.toPrecision(3)),
            },
            outputs.some((output) => output.top1Agreement !== undefined) && {
              title: "Top-1",
              kind: "number",
              cell: (output) => (
                <Figure value={output.top1Agreement} interval={output.agreementInterval} text={percent} />
              ),
            },
            hasLabels && {
              title: "Accuracy",
              kind: "number",
              cell: ({ accuracy }) =>
                accuracy
                  ? `${percent(accuracy.percent / 100)}, in float ${percent(accuracy.floatPercent / 100)}`
                  : NONE,
            },
            hasLabels && {
              title: "Drop",
              kind: "number",
              cell: ({ accuracy }) => (
                <Figure value={accuracy && dropOf(accuracy)} interval={accuracy?.dropInterval} text={points} />
              ),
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
