// The sentences that every format for people shares.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"

namespace rdmascope {

/// The capture's path, printable.
std::string capture_label(const CaptureReport& capture);
/// How a capture ranks among others, from the best to the worst.
enum class Standing : std::uint8_t { healthy, accepted, held_up, unproven, warning, error };
/// Its health, or the worst severity that is not excused. `accepted` has only excused faults.
Standing standing_of(const CaptureReport& capture);
/// "ok", "held up", "error"
std::string_view standing_word(Standing standing);
/// The readable captures, the worst first.
std::vector<const CaptureReport*> worst_first(const Report& report);
/// "2 of 40 captures have errors, and 1 could not be read."
std::string batch_verdict(const Report& report);
/// Of the findings that are not excused; `off` when there is none.
Severity worst_severity(const CaptureReport& capture);
/// "1 error, 2 warnings and 1 note."
std::string verdict(const CaptureReport& capture);
/// What follows the verdict: the root causes of faults, or else why the capture is unproven or held
/// up, or the evidence that nothing is wrong.
std::vector<std::string> verdict_grounds(const CaptureReport& capture);
/// "pfc-storm led to ack-timeout and packet-loss.", a sentence for each kind of root cause.
std::vector<std::string> cause_chains(const CaptureReport& capture);
/// "pfc-storm (finding 0)"; empty for a root.
std::string likely_causes(const CaptureReport& capture, const Finding& finding);
/// "out_of_sequence and np_cnp_sent on 192.0.2.1"; empty when the finding names no counter.
std::string counters_to_read(const Finding& finding);
/// "Waived: ticket 12"
std::string excuse_text(const Excuse& excuse);
/// What a full account adds to the summary, as labels and sentences.
std::vector<std::pair<std::string, std::string>> finding_notes(const CaptureReport& capture,
                                                               const Finding& finding);

/// Advice, with `plain` applied to its prose and `code` to what it puts in backticks.
std::string marked_up(std::string_view advice, std::string (*plain)(std::string_view),
                      std::string (*code)(std::string_view));

/// By id, those that get one of `room` places. Each rule's worst finding has a claim before any
/// rule's second, and faults before notes.
std::vector<bool> findings_to_show(const CaptureReport& capture, std::size_t room);
/// "3 ack-timeout, 12 packet-loss"; empty if all are shown.
std::string findings_left_out(const CaptureReport& capture, const std::vector<bool>& shown);

}  // namespace rdmascope
