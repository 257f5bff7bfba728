import { BatchService, type ReportFormat } from "@proto/batch_service";
import { stream } from "../../api/rpc";

/** In pieces, which are UTF-8 once they are joined. */
export async function readReport(batchId: string, format: ReportFormat): Promise<Uint8Array[]> {
  const pieces = [];
  for await (const { data } of stream(BatchService.method.renderReport, { batchId, format })) pieces.push(data);
  return pieces;
}
