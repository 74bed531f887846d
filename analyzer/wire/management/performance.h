// Performance management (IBTA volume 1, 16.1).
#pragma once

#include <iterator>

#include "wire/field.h"

namespace rdmascope::perf {

inline constexpr std::size_t data_at = 64;
/// As a port number: the sum over a switch.
inline constexpr std::uint8_t all_ports = 0xff;

namespace id {
enum : std::uint16_t { port_counters = 0x12, extended_counters = 0x1d };
}  // namespace id

inline constexpr ValueName attribute_names[] = {{0x01, "ClassPortInfo"},
                                                {0x10, "PortSamplesControl"},
                                                {0x11, "PortSamplesResult"},
                                                {id::port_counters, "PortCounters"},
                                                {0x15, "PortRcvErrorDetails"},
                                                {0x16, "PortXmitDiscardDetails"},
                                                {id::extended_counters, "PortCountersExtended"}};

inline constexpr Field attribute{
    "rdma.perf.attribute", "Attribute", {128, 16}, Display::hex, attribute_names};
inline constexpr const Field* fields[] = {&attribute};
inline constexpr Layout layout{heading("rdma.perf", "Performance management"), 256, fields};

// The rest count from the start of the data.
namespace counters {
inline constexpr Field port{"rdma.perf.counters.port", "Port", {8, 8}};
inline constexpr Field select{
    "rdma.perf.counters.select", "Counter select", {16, 16}, Display::hex};
inline constexpr Field symbol_errors{"rdma.perf.counters.symbol_errors", "Symbol errors", {32, 16}};
inline constexpr Field link_recoveries{
    "rdma.perf.counters.link_recoveries", "Link error recoveries", {48, 8}};
inline constexpr Field link_downed{
    "rdma.perf.counters.link_downed", "Times the link went down", {56, 8}};
inline constexpr Field receive_errors{
    "rdma.perf.counters.receive_errors", "Receive errors", {64, 16}};
inline constexpr Field remote_physical_errors{
    "rdma.perf.counters.remote_physical_errors", "Remote physical errors", {80, 16}};
inline constexpr Field relay_errors{
    "rdma.perf.counters.relay_errors", "Switch relay errors", {96, 16}};
inline constexpr Field transmit_discards{
    "rdma.perf.counters.transmit_discards", "Transmit discards", {112, 16}};
inline constexpr Field transmit_constraint_errors{
    "rdma.perf.counters.transmit_constraint_errors", "Transmit constraint errors", {128, 8}};
inline constexpr Field receive_constraint_errors{
    "rdma.perf.counters.receive_constraint_errors", "Receive constraint errors", {136, 8}};
inline constexpr Field link_integrity_errors{
    "rdma.perf.counters.link_integrity_errors", "Link integrity errors", {152, 4}};
inline constexpr Field buffer_overruns{
    "rdma.perf.counters.buffer_overruns", "Buffer overruns", {156, 4}};
inline constexpr Field vl15_dropped{
    "rdma.perf.counters.vl15_dropped", "VL15 packets dropped", {176, 16}};
inline constexpr Field words_sent{
    "rdma.perf.counters.words_sent", "Data sent, in 4-byte words", {192, 32}};
inline constexpr Field words_received{
    "rdma.perf.counters.words_received", "Data received, in 4-byte words", {224, 32}};
inline constexpr Field packets_sent{"rdma.perf.counters.packets_sent", "Packets sent", {256, 32}};
inline constexpr Field packets_received{
    "rdma.perf.counters.packets_received", "Packets received", {288, 32}};
inline constexpr Field transmit_wait{
    "rdma.perf.counters.transmit_wait", "Ticks waited to transmit", {320, 32}};
inline constexpr const Field* fields[] = {&port,
                                          &select,
                                          &symbol_errors,
                                          &link_recoveries,
                                          &link_downed,
                                          &receive_errors,
                                          &remote_physical_errors,
                                          &relay_errors,
                                          &transmit_discards,
                                          &transmit_constraint_errors,
                                          &receive_constraint_errors,
                                          &link_integrity_errors,
                                          &buffer_overruns,
                                          &vl15_dropped,
                                          &words_sent,
                                          &words_received,
                                          &packets_sent,
                                          &packets_received,
                                          &transmit_wait};
inline constexpr Layout layout{heading("rdma.perf.counters", "PortCounters"), 44, fields};
}  // namespace counters

namespace extended {
inline constexpr Field port{"rdma.perf.extended.port", "Port", {8, 8}};
inline constexpr Field words_sent{
    "rdma.perf.extended.words_sent", "Data sent, in 4-byte words", {64, 64}};
inline constexpr Field words_received{
    "rdma.perf.extended.words_received", "Data received, in 4-byte words", {128, 64}};
inline constexpr Field packets_sent{"rdma.perf.extended.packets_sent", "Packets sent", {192, 64}};
inline constexpr Field packets_received{
    "rdma.perf.extended.packets_received", "Packets received", {256, 64}};
inline constexpr Field unicast_sent{
    "rdma.perf.extended.unicast_sent", "Unicast packets sent", {320, 64}};
inline constexpr Field unicast_received{
    "rdma.perf.extended.unicast_received", "Unicast packets received", {384, 64}};
inline constexpr Field multicast_sent{
    "rdma.perf.extended.multicast_sent", "Multicast packets sent", {448, 64}};
inline constexpr Field multicast_received{
    "rdma.perf.extended.multicast_received", "Multicast packets received", {512, 64}};
inline constexpr const Field* fields[] = {
    &port,         &words_sent,       &words_received, &packets_sent,      &packets_received,
    &unicast_sent, &unicast_received, &multicast_sent, &multicast_received};
inline constexpr Layout layout{heading("rdma.perf.extended", "PortCountersExtended"), 72, fields};
}  // namespace extended

struct ErrorCounter {
  const Field* field;
  /// As perfquery prints it.
  const char* name;
  const char* plural;
  /// Points at the cable or its ends. The others also count reboots, reroutes and congestion.
  bool physical;
};

inline constexpr ErrorCounter error_counters[] = {
    {&counters::symbol_errors, "SymbolErrorCounter", "symbol errors", true},
    {&counters::link_recoveries, "LinkErrorRecoveryCounter", "link recoveries", true},
    {&counters::link_downed, "LinkDownedCounter", "link failures", false},
    {&counters::receive_errors, "PortRcvErrors", "receive errors", true},
    {&counters::remote_physical_errors, "PortRcvRemotePhysicalErrors", "remote physical errors",
     true},
    {&counters::relay_errors, "PortRcvSwitchRelayErrors", "relay errors", false},
    {&counters::transmit_discards, "PortXmitDiscards", "transmit discards", false},
    {&counters::transmit_constraint_errors, "PortXmitConstraintErrors",
     "transmit constraint errors", false},
    {&counters::receive_constraint_errors, "PortRcvConstraintErrors", "receive constraint errors",
     false},
    {&counters::link_integrity_errors, "LocalLinkIntegrityErrors", "link integrity errors", true},
    {&counters::buffer_overruns, "ExcessiveBufferOverrunErrors", "buffer overruns", true},
    {&counters::vl15_dropped, "VL15Dropped", "VL15 drops", false}};
inline constexpr std::size_t error_counter_count = std::size(error_counters);

}  // namespace rdmascope::perf
