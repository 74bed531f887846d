// The fields of a storage command, which each of its messages has.
#pragma once

#include "wire/field.h"

namespace rdmascope::storage_field {

inline constexpr Field storage = heading("rdma.storage", "Storage command");
inline constexpr Field protocol{"rdma.storage.protocol", "Protocol", {}, Display::text};
inline constexpr Field operation{"rdma.storage.operation", "Operation", {}, Display::text};
inline constexpr Field id{"rdma.storage.id", "Command identifier or XID", {0, 32}, Display::hex};
inline constexpr Field part{"rdma.storage.part", "Part of the command", {}, Display::text};
inline constexpr Field bytes{"rdma.storage.bytes", "Bytes of data", {0, 32}};
inline constexpr Field queue_depth{"rdma.storage.queue_depth", "Queue depth", {0, 32}};
inline constexpr Field command_in{
    "rdma.storage.command_in", "Command in frame", {0, 32}, Display::frame};
inline constexpr Field data_in{
    "rdma.storage.data_in", "Data starts in frame", {0, 32}, Display::frame};
inline constexpr Field completion_in{
    "rdma.storage.completion_in", "Completion in frame", {0, 32}, Display::frame};
inline constexpr Field status{"rdma.storage.status", "Status code", {0, 32}};
inline constexpr Field status_text{"rdma.storage.status_text", "Status", {}, Display::text};
inline constexpr Field failed{"rdma.storage.failed", "The command failed", {}, Display::marker};
inline constexpr Field unanswered{
    "rdma.storage.unanswered", "The command has no completion", {}, Display::marker};
inline constexpr Field latency{"rdma.storage.latency", "Latency", {}, Display::seconds};
inline constexpr Field target_time{
    "rdma.storage.target_time", "Time in the target", {}, Display::seconds};
inline constexpr Field network_time{
    "rdma.storage.network_time", "Time in the network", {}, Display::seconds};
inline constexpr Field initiator_time{
    "rdma.storage.initiator_time", "Time in the initiator", {}, Display::seconds};

inline constexpr const Field* all[] = {&storage,      &protocol,      &operation,   &id,
                                       &part,         &bytes,         &queue_depth, &command_in,
                                       &data_in,      &completion_in, &status,      &status_text,
                                       &failed,       &unanswered,    &latency,     &target_time,
                                       &network_time, &initiator_time};

}  // namespace rdmascope::storage_field
