// Streams and findings as tables for people.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// "62% timeouts, 30% sending": the parts that matter, largest first.
std::string time_spent_text(const TimeSpent& time, Transport transport = Transport::rc);
/// "0x000011 → 0x000012", or TCP ports for iWARP.
std::string queue_pairs_text(const Stream& stream);

/// It has streams, and none of them is RoCE or InfiniBand.
bool is_all_iwarp(const Streams& streams);

/// At most `most` streams: those that suffered worst, then the busiest.
std::vector<StreamId> notable_streams(const CaptureReport& capture, std::size_t most);
/// Few enough columns for a terminal.
Table brief_stream_table(const CaptureReport& capture, std::span<const StreamId> ids);
/// Every stream, by id.
Table stream_table(const Streams& streams, const HostNames& names);
Table stream_table(const Streams& streams, const HostNames& names, std::span<const StreamId> ids);
Table finding_table(std::span<const Finding> findings);
/// When the capture and its worst findings began and ended, in UTC.
Table incident_table(const CaptureReport& capture);
Table checklist_table(const CaptureReport& capture);
Table inconclusive_table(const CaptureReport& capture);
/// A row for each capture, the worst first.
Table summary_table(const Report& report);

}  // namespace rdmascope
