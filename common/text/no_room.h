// How a refusal for lack of room says that it is final. The server writes it, and workers and farms read it.
#pragma once

namespace hexforge {

// In the message of an upload's RESOURCE_EXHAUSTED, as blob_service.proto promises.
inline constexpr char kWaitingWillNotHelp[] = "waiting will not help";

}  // namespace hexforge
