// What is left undone when the captures of a job end.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/job/graph.h"
#include "model/facts.h"

namespace rdmascope::job {

/// One member at the end.
struct LastState {
  bool in_view = false;
  /// A receiver has a call open with it.
  bool owes_data = false;
  bool awaits_data = false;
  /// It has data for a receiver that has stopped calling.
  bool awaits_call = false;
  bool owes_call = false;
  /// It owes data for which its input has come.
  bool could_send = false;
  /// The link whose turn it is, by the order in which it last sent, has a call open.
  bool owes_next = false;
  /// Its transfers in the whole job if the records' indexes tell, or else in the last collective.
  std::int64_t sent = 0;
};

struct LastStates {
  /// By member.
  std::vector<LastState> members;
  /// Those that were still watched when the job stopped, and whose last transfers were seen.
  std::vector<const Link*> links;
  /// Those that were also watched for most of the silence.
  std::vector<const Link*> silent_links;
  /// From the job's last progress to the end of its captures.
  Nanos silence = 0;
  std::vector<Wait> waits;
  /// Every link's transfers are counted from the job's start.
  bool is_indexed = false;
  /// Whether the members' `sent` have a common start.
  bool are_counts_comparable = false;

  template <typename Test>
  std::vector<MemberId> members_that(Test test) const {
    std::vector<MemberId> found;
    for (MemberId id = 0; id < members.size(); ++id) {
      if (test(members[id])) found.push_back(id);
    }
    return found;
  }
};

/// Needs the links' due times and their last collective.
LastStates last_states_of(const Graph& graph, const Facts& facts);

}  // namespace rdmascope::job
