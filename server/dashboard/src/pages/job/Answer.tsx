// A language model's binary against the float model, by token.
import type { Target } from "@proto/job";
import { Card, Facts } from "../../components/Page";
import { intervalText, signedPercent } from "../../text/intervals";
import { count, msOf, percent, span } from "../../text/units";
import { twinText } from "./Accuracy";

export function Perplexity({ target: { perplexity, soc } }: { target: Target }) {
  if (!perplexity) return null;
  return (
    <Card title="Perplexity" note={soc} emulated>
      <Facts
        as="figures"
        of={[
          ["Float model", perplexity.floatPerplexity.toFixed(2)],
          ["Binary", perplexity.perplexity.toFixed(2)],
          ["Increase", signedPercent(perplexity.increasePercent)],
          ["Gate", signedPercent(perplexity.maxIncreasePercent)],
        ]}
      />
      <footer>With 95% confidence, {intervalText(perplexity.interval, signedPercent)} tokens.</footer>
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
