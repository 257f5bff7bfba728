import { DashboardService } from "@proto/dashboard_service";
import type { Soc } from "@proto/soc";
import { SearchX } from "lucide-react";
import { useCallback } from "react";
import { Link } from "wouter";
import { useRpc } from "../api/queries";
import { useMay } from "../api/session";
import { SearchBox } from "../components/Controls";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { Table } from "../components/Table";
import { hrefOf, useView } from "../components/view";
import { NONE } from "../text/units";

export function SocsPage() {
  const view = useView();
  const query = useRpc(DashboardService.method.searchSocs, { search: view.get("q") }, { keep: true });
  const maySubmit = useMay("submit");
  const search = useCallback((q: string) => view.set({ q }), [view]);
  const table = (socs: Soc[]) => (
    <div className="card">
      <Table
        label="SoCs"
        rows={socs}
        columns={[
          {
            title: "SoC",
            cell: ({ name }) => (
              <Link className="name" href={hrefOf("/jobs", { soc: name })} title="Its jobs">
                {name}
              </Link>
            ),
          },
          {
            title: "Also known as",
            kind: "wide muted",
            cell: (soc) => (
              <>
                {soc.aliases.join(", ") || NONE}
                <small className="narrow-only">{soc.capabilities.join(", ")}</small>
              </>
            ),
          },
          { title: "HTP", kind: "number", cell: (soc) => `v${soc.htpVersion}` },
          { title: "VTCM", kind: "number minor", cell: (soc) => `${soc.vtcmMb} MB` },
          { title: "LPAI", kind: "number minor", cell: (soc) => (soc.lpaiVersion ? `v${soc.lpaiVersion}` : NONE) },
          { title: "QNN id", kind: "number minor muted", cell: (soc) => soc.id },
          {
            title: "Capabilities",
            kind: "minor",
            cell: (soc) => (
              <span className="row tight">
                {soc.capabilities.map((name) => (
                  <span key={name} className="tag">
                    {name}
                  </span>
                ))}
              </span>
            ),
          },
          maySubmit && {
            title: "Compile",
            untitled: true,
            cell: ({ name }) => (
              <Link href={hrefOf("/submit", { soc: name })} aria-label={`Compile for ${name}`}>
                Compile
              </Link>
            ),
          },
        ]}
      />
    </div>
  );
  return (
    <Page title="SoCs" about="What this server compiles for. Any of these names works wherever a SoC is asked for.">
      <div className="row">
        <SearchBox label="Search names, aliases, v75" value={view.get("q")} onChange={search} />
      </div>
      <Loaded query={query}>
        {({ socs }) => (socs.length > 0 ? table(socs) : <Empty icon={SearchX} title="No SoC matches" />)}
      </Loaded>
    </Page>
  );
}
