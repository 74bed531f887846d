// Fields of the packets that have no place in a stream.
#pragma once

#include "wire/field.h"
#include "wire/sflow/drop_reasons.h"

namespace rdmascope {

namespace trim_field {
inline constexpr Field trimmed{"rdma.trimmed", "Trimmed by a switch", {}, Display::marker};
inline constexpr Field nack{"rdma.trim_nack", "NACK for a trimmed packet", {}, Display::marker};
}  // namespace trim_field

namespace sflow_field {
inline constexpr ValueName kind_names[] = {
    {0, "Other"}, {1, "Packet"}, {2, "Counters"}, {3, "Discard"}};
inline constexpr Field protocol = heading("rdma.sflow", "sFlow");
inline constexpr Field agent{"rdma.sflow.agent", "Agent", {}, Display::text};
inline constexpr Field sequence{"rdma.sflow.sequence", "Datagram number", {0, 32}};
inline constexpr Field sample = heading("rdma.sflow.sample", "Sample");
inline constexpr Field kind{"rdma.sflow.sample.kind", "Kind", {0, 8}, Display::decimal, kind_names};
inline constexpr Field number{"rdma.sflow.sample.sequence", "Sample number", {0, 32}};
inline constexpr Field source{"rdma.sflow.sample.source", "Source index", {0, 32}};
inline constexpr Field rate{"rdma.sflow.sample.rate", "One packet in", {0, 32}};
inline constexpr Field input{"rdma.sflow.sample.input", "Input port", {0, 32}};
inline constexpr Field output{"rdma.sflow.sample.output", "Output port", {0, 32}};
inline constexpr Field drop_reason{
    "rdma.sflow.drop_reason", "Dropped for", {0, 32}, Display::decimal, sflow::drop_reasons};
inline constexpr Field frame_length{"rdma.sflow.sample.frame_length", "Frame length", {0, 32}};
inline constexpr Field src{"rdma.sflow.sample.src", "Sender", {}, Display::text};
inline constexpr Field dst{"rdma.sflow.sample.dst", "Receiver", {}, Display::text};
inline constexpr Field rdma_drop{
    "rdma.sflow.rdma_drop", "An RDMA packet that the switch dropped", {}, Display::marker};
/// By sflow::PfcCounter.
inline constexpr Field pfc_counters[] = {
    {"rdma.sflow.pfc.requests", "PFC requests", {0, 32}},
    {"rdma.sflow.pfc.indications", "PFC indications", {0, 32}},
    {"rdma.sflow.pfc.pause_us", "Microseconds paused", {0, 32}},
    {"rdma.sflow.pfc.storms", "PFC storms detected", {0, 32}},
    {"rdma.sflow.pfc.storms_restored", "PFC storms ended", {0, 32}}};
inline constexpr const Field* all[] = {&protocol,    &agent,        &sequence, &sample, &kind,
                                       &number,      &source,       &rate,     &input,  &output,
                                       &drop_reason, &frame_length, &src,      &dst,    &rdma_drop};
}  // namespace sflow_field

}  // namespace rdmascope
