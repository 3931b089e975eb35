#include "journal.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <optional>

#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/units.hpp"
#include "validate.hpp"

namespace linksurvey::store {
namespace {

constexpr std::uint32_t journal_version = 1;
constexpr std::size_t word_bytes = 4;
/// The file starts with the magic bytes and the version.
constexpr std::size_t preamble_bytes = journal_magic.size() + word_bytes;
/// Each entry has a header of three words: its length, its CRC, and the CRC of those two words.
constexpr std::size_t header_bytes = 3 * word_bytes;
constexpr std::uint64_t max_journal_bytes = gib;
constexpr std::chrono::seconds sync_interval(1);

/// Appends a 32-bit number to `bytes`, with the lowest byte first.
void put_word(std::string& bytes, std::uint32_t word) {
  for (std::size_t index = 0; index < word_bytes; ++index) bytes += static_cast<char>(word >> (8 * index));
}

/// Reads the 32-bit number that `put_word` wrote at `offset`.
std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t word = 0;
  for (std::size_t index = 0; index < word_bytes; ++index) {
    word |= std::uint32_t{static_cast<unsigned char>(bytes[offset + index])} << (8 * index);
  }
  return word;
}

std::uint32_t crc_of(std::string_view bytes, std::uint32_t seed) {
  return crc32(seed, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Returns the entry with its header in front. `offset` is where the header will stand in the file. The
/// header's own CRC is seeded with it, so an entry is valid only at the place where it was written.
std::string with_header(std::string_view entry, std::uint64_t offset) {
  std::string bytes;
  put_word(bytes, entry.size());
  put_word(bytes, crc_of(entry, /*seed=*/0));
  put_word(bytes, crc_of(bytes, /*seed=*/offset));
  return bytes.append(entry);
}

/// Returns the entry whose header starts at `offset`, or nothing if it is cut short or a checksum is wrong.
std::optional<std::string_view> whole_entry_at(std::string_view journal, std::size_t offset) {
  if (journal.size() - offset < header_bytes) return std::nullopt;
  const std::string_view header = journal.substr(offset, header_bytes);
  const std::size_t length = word_at(header, 0);
  const std::string_view entry = journal.substr(offset + header_bytes, length);
  if (length == 0 || entry.size() != length) return std::nullopt;
  const std::uint32_t entry_crc = word_at(header, word_bytes);
  const std::uint32_t header_crc = word_at(header, 2 * word_bytes);
  const std::string_view length_and_entry_crc = header.substr(0, 2 * word_bytes);
  if (header_crc != crc_of(length_and_entry_crc, /*seed=*/offset)) return std::nullopt;
  if (entry_crc != crc_of(entry, /*seed=*/0)) return std::nullopt;
  return entry;
}

/// Returns the whole content of the file. Throws InputError if it is unreadable, empty or too large.
std::string journal_bytes(const std::filesystem::path& path) {
  input_size(path);  // Throws unless this is a regular file with content
  // Take the size from the open file, because NFS may answer a stat with an old size from its cache.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) refuse_input(path, std::strerror(errno));
  const std::uintmax_t size = file.tellg();
  if (size > max_journal_bytes) {
    refuse_input(path, fmt::format("it is over a part's limit of {}", size_text(max_journal_bytes)));
  }
  std::string bytes(size, '\0');
  file.seekg(0).read(bytes.data(), std::ssize(bytes));
  // It is no error if the file has become shorter since its size was taken.
  if (!file && !file.eof()) refuse_input(path, std::strerror(errno));
  bytes.resize(file.gcount());
  return bytes;
}

/// Opens the file for writing, and creates it and its folder if needed. Throws InputError if that fails. It
/// tries several times, because other nodes create the same folder at the same moment, and a node that has
/// finished may remove the folder.
Descriptor open_making_folder(const std::filesystem::path& path) {
  constexpr int max_retries = 8;
  constexpr double pause_step_seconds = 0.005;
  std::error_code folder_error;
  for (int attempt = 0;; ++attempt) {
    Descriptor file(path, O_WRONLY | O_CREAT);
    if (file.valid()) return file;
    // NFS gives ESTALE for a folder that another node has removed.
    const bool folder_is_missing = errno == ENOENT || errno == ESTALE;
    if (!folder_is_missing || attempt == max_retries) {
      refuse_output(path, folder_error ? folder_error.message() : std::strerror(errno));
    }
    sleep_seconds(pause_step_seconds * attempt);  // The pauses are 0, 5, 10 ms and so on.
    std::filesystem::create_directories(folder_of(path), folder_error);
  }
}

}  // namespace

std::uint64_t read_journal(const std::filesystem::path& path,
                           const std::function<void(std::string_view)>& take) {
  const std::string journal = journal_bytes(path);
  // The file may be shorter than the magic bytes, so only as many are compared as it has.
  if (!journal_magic.starts_with(journal.substr(0, journal_magic.size()))) {
    refuse_input(path, "it is not a part file");
  }
  // A file that ends inside the preamble was cut short by a kill, and counts as a journal with no entry.
  if (journal.size() < preamble_bytes) return 0;
  if (const std::uint32_t version = word_at(journal, journal_magic.size()); version != journal_version) {
    refuse_input(path, fmt::format("it is damaged, or from a newer linksurvey (part version {})", version));
  }
  std::size_t end = preamble_bytes;
  while (const std::optional<std::string_view> entry = whole_entry_at(journal, end)) {
    take(*entry);
    end += header_bytes + entry->size();
  }
  // Any bytes after `end` are a damaged entry, which is harmless if a kill cut it short. But a kill can
  // damage only the last entry. So if a complete entry starts at any later byte, the file is corrupt.
  for (std::size_t offset = end + 1; offset < journal.size(); ++offset) {
    if (whole_entry_at(journal, offset)) refuse_input(path, fmt::format("it is damaged after byte {}", end));
  }
  const bool has_entries = end > preamble_bytes;
  return has_entries ? end : 0;
}

JournalAppender::JournalAppender(std::filesystem::path path, std::uint64_t whole_bytes)
    : path_(std::move(path)), end_(whole_bytes), file_(open_making_folder(path_)) {
  const auto whole = static_cast<off_t>(end_);
  const off_t file_bytes = ::lseek(file_.get(), 0, SEEK_END);
  if (file_bytes > whole) {
    // An earlier writer died in the middle of an entry, which is cut off here.
    if (::ftruncate(file_.get(), whole) != 0) refuse_output(path_, std::strerror(errno));
  }
  syncer_ = std::thread(&JournalAppender::sync_until_closed, this);
}

JournalAppender::~JournalAppender() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  syncer_.join();
}

void JournalAppender::append(std::string_view entry) {
  // A network file system may report a full disk only at the next sync, and the file then has a hole. Entries
  // after the hole would make the whole file read as damaged, so none are added.
  if (const int error = sync_error_; error != 0) refuse_output(path_, std::strerror(error));
  std::string bytes;
  if (end_ == 0) {  // The first entry brings the file's preamble with it
    bytes.append(journal_magic);
    put_word(bytes, journal_version);
  }
  bytes += with_header(entry, end_ + bytes.size());
  // A failed write leaves an incomplete entry at the end, which the next entry overwrites.
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        ::pwrite(file_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(end_ + done));
    if (written < 0 && errno != EINTR) refuse_output(path_, std::strerror(errno));
    if (written > 0) done += written;
  }
  end_ += bytes.size();
  const std::lock_guard lock(mutex_);
  if (unsynced_) return;  // The syncing thread has already been told
  unsynced_ = true;
  changed_.notify_one();
}

/// Flushes new entries to the disk, at most once in each `sync_interval`. It runs in a thread of its own, so
/// that a slow file system does not delay the survey. It blocks all signals, to leave them to other threads.
void JournalAppender::sync_until_closed() {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
  sync_folder_of(path_);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return unsynced_ || closing_; });
    if (!unsynced_) return;  // The journal is closing, and no entry waits for a sync
    unsynced_ = false;
    lock.unlock();
    // EINVAL means that the file system cannot sync at all, which is not a failure to write.
    if (::fdatasync(file_.get()) != 0 && errno != EINVAL) sync_error_ = errno;
    lock.lock();
    // This pause keeps the syncs apart. It ends early if the journal closes.
    changed_.wait_for(lock, sync_interval, [&] { return closing_; });
  }
}

}  // namespace linksurvey::store
