import { DashboardService } from "@proto/dashboard_service";
import { useState } from "react";
import { useRpc } from "../../api/queries";
import { SearchBox } from "../../components/Controls";
import { Loaded } from "../../components/Feedback";
import { Card } from "../../components/Page";

interface Props {
  chosen: string[];
  /** Shown while none is chosen. */
  hint: string;
  onChange: (socs: string[]) => void;
}

export function SocPicker({ chosen, hint, onChange }: Props) {
  const [search, setSearch] = useState("");
  const query = useRpc(DashboardService.method.searchSocs, { search }, { keep: true });
  return (
    <Card
      title="SoCs"
      note={chosen.join(", ") || hint}
      actions={<SearchBox label="Find a SoC" value={search} onChange={setSearch} />}
    >
      <Loaded query={query}>
        {({ socs }) => (
          <div className="picker">
            {socs.map(({ name, aliases, htpVersion }) => (
              <label key={name}>
                <input
                  type="checkbox"
                  checked={chosen.includes(name)}
                  onChange={({ target }) =>
                    onChange(target.checked ? [...chosen, name] : chosen.filter((soc) => soc !== name))
                  }
                />
                <strong>{name}</strong>
                <small className="one-line">
                  {[`v${htpVersion}`, ...aliases.slice(0, 1)].join(" · ").replace("Snapdragon ", "")}
                </small>
              </label>
            ))}
            {socs.length === 0 && <p className="muted">No SoC matches.</p>}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
