import { FleetService } from "@proto/fleet_service";
import { useState } from "react";
import { useRpc } from "../../api/queries";
import { SearchBox } from "../../components/Controls";
import { Loaded } from "../../components/Feedback";
import { Card } from "../../components/Page";
import { findSocs } from "../../text/socs";

export function SocPicker({ chosen, onChange }: { chosen: string[]; onChange: (socs: string[]) => void }) {
  const query = useRpc(FleetService.method.listSocs, {});
  const [search, setSearch] = useState("");
  return (
    <Card
      title="SoCs"
      note={chosen.join(", ")}
      actions={<SearchBox label="Find a SoC" value={search} onChange={setSearch} />}
    >
      <Loaded query={query}>
        {({ socs }) => (
          <div className="picker">
            {findSocs(socs, search).map(({ name, aliases, htpVersion }) => (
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
            {findSocs(socs, search).length === 0 && <p className="muted">No SoC matches.</p>}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
