// Fields that come from the engine and not from the frame's bytes.
#pragma once

#include "wire/field.h"
#include "wire/infiniband/opcode.h"

namespace rdmascope::analysis_field {

inline constexpr Field stream{"rdma.stream", "Stream", {0, 32}};
inline constexpr Field priority{"rdma.priority", "Priority", {0, 8}};
inline constexpr Field finding{"rdma.finding", "Finding", {0, 32}};
inline constexpr Field finding_rule{"rdma.finding.rule", "Rule", {}, Display::text};
inline constexpr Field inferred_speed{
    "rdma.inferred_speed", "Link speed inferred from the traffic, in Gb/s", {0, 32}};
inline constexpr Field unknown_speed{
    "rdma.unknown_speed", "No duration, since the link speed is not known", {}, Display::marker};

inline constexpr Field analysis = heading("rdma.analysis", "Analysis");
inline constexpr Field flags{
    "rdma.analysis.flags", "Something is out of the ordinary", {}, Display::marker};
inline constexpr Field retransmission{
    "rdma.analysis.retransmission", "This packet is being sent again", {}, Display::marker};
inline constexpr Field timeout{
    "rdma.analysis.timeout", "Sent again after silence", {}, Display::marker};
inline constexpr Field gap{
    "rdma.analysis.gap", "Earlier PSNs have not been seen", {}, Display::marker};
inline constexpr Field out_of_order{
    "rdma.analysis.out_of_order", "This packet came late", {}, Display::marker};
inline constexpr Field duplicate{
    "rdma.analysis.duplicate", "A copy made by a mirror or the network", {}, Display::marker};
inline constexpr Field duplicate_ack{
    "rdma.analysis.duplicate_ack", "Acknowledges nothing new", {}, Display::marker};
inline constexpr Field acked_unseen{"rdma.analysis.acked_unseen",
                                    "Acknowledges packets that were not captured",
                                    {},
                                    Display::marker};
inline constexpr Field retransmission_of{
    "rdma.analysis.retransmission_of", "First sent in frame", {0, 32}, Display::frame};
inline constexpr Field duplicate_of{
    "rdma.analysis.duplicate_of", "Copy of frame", {0, 32}, Display::frame};
inline constexpr Field acks_frame{
    "rdma.analysis.acks_frame", "Acknowledges frame", {0, 32}, Display::frame};
inline constexpr Field acked_in{
    "rdma.analysis.acked_in", "Acknowledged in frame", {0, 32}, Display::frame};
inline constexpr Field nak_for{
    "rdma.analysis.nak_for", "Refuses, or reports the hole before, frame", {0, 32}, Display::frame};
inline constexpr Field nak_in{
    "rdma.analysis.nak_in", "Drew the NAK in frame", {0, 32}, Display::frame};
inline constexpr Field read_request{
    "rdma.analysis.read_request", "Answers the READ in frame", {0, 32}, Display::frame};
inline constexpr Field cnp_for{
    "rdma.analysis.cnp_for", "Answers the mark in frame", {0, 32}, Display::frame};
inline constexpr Field cnp_in{
    "rdma.analysis.cnp_in", "Drew the CNP in frame", {0, 32}, Display::frame};
inline constexpr Field ack_rtt{
    "rdma.analysis.ack_rtt", "Time since the request", {}, Display::seconds};
inline constexpr Field in_flight{"rdma.analysis.in_flight", "Bytes in flight", {0, 32}};
inline constexpr Field relative_psn{"rdma.analysis.relative_psn", "Relative PSN", {0, 32}};
inline constexpr Field message_verb{
    "rdma.analysis.message_verb", "Ends a message of kind", {0, 8}, Display::decimal, verb_names};
inline constexpr Field message_size{"rdma.analysis.message_size", "Message size", {0, 32}};
inline constexpr Field message_latency{
    "rdma.analysis.message_latency", "Time to complete the message", {}, Display::seconds};

inline constexpr const Field* all[] = {&stream,          &priority,          &finding,
                                       &finding_rule,    &analysis,          &flags,
                                       &retransmission,  &timeout,           &gap,
                                       &out_of_order,    &duplicate,         &duplicate_ack,
                                       &acked_unseen,    &retransmission_of, &duplicate_of,
                                       &acks_frame,      &acked_in,          &nak_for,
                                       &nak_in,          &read_request,      &cnp_for,
                                       &cnp_in,          &ack_rtt,           &in_flight,
                                       &relative_psn,    &message_verb,      &message_size,
                                       &message_latency, &inferred_speed,    &unknown_speed};

}  // namespace rdmascope::analysis_field
