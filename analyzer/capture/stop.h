// Ends reads that could wait for ever: pipes and live devices. Files are read to their end.
#pragma once

#include "base/time.h"

namespace rdmascope {

/// Safe to call from a signal handler and from any thread.
void request_stop();
bool stop_requested();
void withdraw_stop_request();

/// Waits until `descriptor` can be read, or for `patience` if that is not negative. False once a
/// stop has been requested.
bool wait_for_input(int descriptor, Nanos patience = -1);

}  // namespace rdmascope
