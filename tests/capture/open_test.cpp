#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>
#include <utility>

#include "capture/capture_files.h"
#include "capture/spool.h"
#include "capture/stop.h"
#include "support/paths.h"

namespace rdmascope::test {
namespace {

class TestPipe {
 public:
  TestPipe() { REQUIRE(pipe(ends_) == 0); }
  TestPipe(const TestPipe&) = delete;
  TestPipe& operator=(const TestPipe&) = delete;
  ~TestPipe() {
    hang_up();
    close(ends_[0]);
  }

  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }
  void send(const std::string& bytes) const {
    REQUIRE(write(ends_[1], bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  void hang_up() { close(std::exchange(ends_[1], -1)); }

 private:
  int ends_[2] = {-1, -1};
};

}  // namespace

TEST_CASE("what is not a capture is refused with its name, the cause and a way out") {
  const ScratchFolder folder;
  const auto refusal_of = [&](const std::string& content) {
    return refusal([&] { open_capture(save(folder / "it's.bin", content)); });
  };
  CHECK(refusal([&] { open_capture(folder / "gone"); }) == folder / "gone" + ": no such file");
  CHECK_MENTIONS(refusal([&] { open_capture(folder / ""); }), "this is a folder");
  CHECK(refusal_of("") == folder / "it's.bin" + ": the file is empty");
  CHECK_MENTIONS(refusal_of({"snoop\0\0\0\0\0\0\2", 12}),
                 "editcap -F pcapng '" + folder / "it'\\''s.bin'");
  CHECK_MENTIONS(refusal_of("GMBU\1\2"), "Network Monitor");
  CHECK_MENTIONS(refusal_of("LZIP\1"), "lzip -dc");
  CHECK_MENTIONS(refusal_of("PK\3\4"), "unzip -p");
  CHECK_MENTIONS(refusal_of("12:00:01 IP 10.0.0.1 > 10.0.0.2: UDP\n"), "this is text");
  CHECK_MENTIONS(refusal_of(std::string(100, '\0')), "editcap");
  CHECK_MENTIONS(refusal([] { open_capture("\x1b[2J"); }), "\\x1b[2J");
}

TEST_CASE("a file that shrinks while it is read says so") {
  const ScratchFolder folder;
  const std::string path = save(folder / "a.pcap", numbered_pcap(3000));
  const auto source = open_capture(path);
  std::filesystem::resize_file(path, 0);
  const ReadCapture read = read_all(source);
  CHECK(read.frames.size() > 100);
  CHECK_MENTIONS(read.problem(), "the file shrank");
}

TEST_CASE("a pipe yields what has arrived, and a stop request ends the wait for more") {
  TestPipe pipe;
  pipe.send(numbered_pcap(2));
  const auto source = open_capture(pipe.path());
  FrameBatch batch;
  REQUIRE(source->next(batch));
  CHECK(batch.frames.size() == 2);
  CHECK_FALSE(source->progress().has_value());

  pipe.send("half a rec");
  std::thread stopper{[] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    request_stop();
  }};
  CHECK_FALSE(source->next(batch));
  stopper.join();
  withdraw_stop_request();
  CHECK(source->info().interrupted);
  CHECK(source->info().problems.empty());
}

TEST_CASE("a named pipe is read though its writer comes late, and twice through a spool") {
  const ScratchFolder folder;
  const std::string path = folder / "fifo";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const std::string file = numbered_pcap(1000) + "cut";
  std::thread writer{[&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    save(path, file);
  }};
  const Rereadable input{path};
  writer.join();
  const auto first = input.open();
  const ReadCapture again = read_all(input.open());
  CHECK((again.frames == read_all(file).frames));
  CHECK((again.frames == read_all(first).frames));
  CHECK_MENTIONS(again.problem(), "ends inside record 1,001");
}

TEST_CASE("a spool refuses what is no capture without waiting for its end") {
  CHECK_MENTIONS(refusal([] { return Rereadable{"/dev/zero"}; }), "not a pcap");
}

}  // namespace rdmascope::test
