// What the storage rules share: who is at fault for commands that were held, and words for them.
#pragma once

#include <string>

#include "analysis/storage/storage_facts.h"
#include "rules/rule.h"

namespace rdmascope::storage {

/// A threshold in seconds.
Nanos duration_threshold(const Verdicts& out, std::string_view name);

/// With its subject, hosts, streams, variant and protocol.
Finding finding_about(const PairKey& key, const PairFacts& pair, const Verdicts& out);
/// "Read of 4.1 kB in frame 12"
std::string command_text(const Command& command);
std::string latency_filter(Nanos least);
/// Narrows a display filter to the finding's frames.
std::string within_span(const std::string& filter, const Finding& finding);

/// Says who held the commands, and sets the culprit, the advice and the evidence of time.
void blame_holder(const PairKey& key, const PairFacts& pair, const CommandTally& held,
                  const Facts& facts, const Verdicts& out, Finding& finding);
/// Takes one more pair's times into an incident's evidence.
void combine_times(Json& whole, const Json& part);
/// The advice for a target that holds commands.
std::string target_advice(const PairKey& key, const Verdicts& out);

/// Why the fate of some commands is unknown; empty if that is so of hardly any.
std::string why_commands_unknown(const StorageFacts& storage);

}  // namespace rdmascope::storage
