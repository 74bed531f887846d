// Ctrl-C, SIGTERM and a closed pipe end the program without leaving a half-written file.
#pragma once

namespace rdmascope {

void install_signal_handlers();

/// While an active one exists, the first Ctrl-C or SIGTERM ends the reading of a pipe or a device,
/// so that what came so far is reported. The second ends the program.
class InterruptStopsReading {
 public:
  explicit InterruptStopsReading(bool active);
  InterruptStopsReading(const InterruptStopsReading&) = delete;
  InterruptStopsReading& operator=(const InterruptStopsReading&) = delete;
  ~InterruptStopsReading();

 private:
  bool active_;
};

/// `path` is removed if a signal ends the program before it is forgotten.
void remove_on_signal(const char* path);
void forget_removal(const char* path);

}  // namespace rdmascope
