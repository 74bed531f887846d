#pragma once

#include <memory>
#include <string>

#include "session/session.h"

namespace rdmascope::plugin {

void register_preferences(int protocol);

/// A session under the present preferences. One that cannot be used is left out, and `complaint`
/// says why.
std::unique_ptr<Session> session_from_preferences(std::string& complaint);

}  // namespace rdmascope::plugin
