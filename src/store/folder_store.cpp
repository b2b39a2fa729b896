#include "store/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/json_fields.hpp"
#include "base/time.hpp"
#include "model/report/json.hpp"
#include "store/record_json.hpp"

namespace p2pdoctor::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* news_file = "results-1.jsonl";
// Release 0.1.0 wrote this one beside a later format.
constexpr const char* second_verdict_file = "verdict-1.json";
constexpr const char* withdrawn_file = "withdrawn.json";
constexpr const char* damaged_file = "damaged.json";
constexpr const char* last_check_file = "last.json";
constexpr const char* previous_check_file = "previous.json";

std::string complaint_about(const fs::path& file, const InputError& error) {
  return file.string() + " cannot be used: " + error.what() + ".";
}

// What one folder holds.
class Reading {
 public:
  // In this order nothing is missed, since a writer moves things only from one to the next.
  Reading(const fs::path& folder, Stored& stored) : stored_(stored) {
    read_news(folder / news_file);
    is_damaged = !read_document(folder / verdict_file);
    read_document(folder / second_verdict_file);
    read_document(folder / withdrawn_file);
    void_passes(folder / withdrawn_file,
                "a fault could not be stored, so the passes were withdrawn");
    stored.record.merge(record_);
  }

  bool is_damaged = false;  // its verdict
  bool is_later = false;

 private:
  void read_news(const fs::path& file) {
    const std::string text = read_file(file).value_or("");
    RecordReader reader;
    Record news;
    std::optional<InputError> damage;
    // A last line without its newline was cut short by a kill or a full disk.
    for (const auto line : split(std::string_view(text).substr(0, text.rfind('\n') + 1), "\n")) {
      try {
        reader.read(parse_object(line), news);
      } catch (const LaterFormat& error) {
        return note_later_format(file, error);
      } catch (const InputError& error) {
        damage = error;
      }
    }
    record_.merge(news);
    if (damage) note_damage(file, *damage);
  }

  // Returns false if it is damaged.
  bool read_document(const fs::path& file) {
    const auto text = read_file(file);
    try {
      if (text && !(text->empty() && file.filename() == withdrawn_file))
        add_document(parse_object(*text));
    } catch (const LaterFormat& error) {
      note_later_format(file, error);
    } catch (const InputError& error) {
      note_damage(file, error);
      return false;
    }
    return true;
  }

  void note_later_format(const fs::path& file, const LaterFormat& error) {
    stored_.complaints.push_back(complaint_about(file, error));
    is_later = stored_.later_format = true;
  }

  void add_document(const nlohmann::json& json) {
    Snapshot snapshot{.report = report_from(json), .record_version = 0};
    Machine& machine = snapshot.report.machine;
    snapshot.conditions = conditions_of(machine);
    snapshot.saved = static_cast<Order>(seconds_of(machine.time).value_or(0) * 1e6);
    if (json.contains("record")) {
      Record record;
      snapshot.record_version = RecordReader().read(json["record"], record);
      FieldReader<nlohmann::json> field{json};
      field("conditions", snapshot.conditions);
      field("saved", snapshot.saved);
      record_.merge(record);
    }
    stored_.snapshots.push_back(std::move(snapshot));
  }

  // A damaged file may have held a fault.
  void note_damage(const fs::path& file, const InputError& error) {
    stored_.complaints.push_back(complaint_about(file, error));
    void_passes(file, "the store is damaged");
  }

  void void_passes(const fs::path& file, const std::string& why) {
    const auto changed = changed_at(file);
    if (!changed) return;
    Result result = untested({}, {Why::withdrawn, why});
    result.order =
        std::max(*changed, record_.results.empty() ? 0 : record_.results.back()->order + 1);
    result.time = utc_of(*changed / 1'000'000);
    result.conditions = std::make_shared<const Conditions>();
    record_.results.push_back(std::make_shared<const Result>(std::move(result)));
  }

  Stored& stored_;
  Record record_;
};

class FolderStore final : public Store {
 public:
  explicit FolderStore(std::vector<fs::path> folders)
      : folders_(std::move(folders)), own_(folders_.at(0)) {}

  Stored load() override {
    Stored stored;
    for (const fs::path& folder : folders_) {
      const Reading reading(folder, stored);
      if (folder != own_) continue;
      is_damaged_ = reading.is_damaged;
      is_later_ = reading.is_later;
    }
    return stored;
  }

  void append(const Record& news, bool sync) override {
    expect_own_format();
    std::string line = writer_.write(news) + "\n";
    if (!news_.valid()) {
      news_ = Descriptor::open(own_ / news_file, O_WRONLY | O_CREAT | O_APPEND);
      line.insert(0, "\n");  // ends any line that was cut short
    }
    if (news_.valid() && news_.write_all(line) && (!sync || ::fsync(news_.get()) == 0)) {
      if (sync) ::fsync(Descriptor::open(own_, O_RDONLY).get());
      return;
    }
    const std::string why = last_system_error();
    close_news();
    throw InputError("cannot write " + (own_ / news_file).string() + ": " + why);
  }

  void save(const Snapshot& snapshot, const Record& record) override {
    expect_own_format();
    std::string text = report_to_json(snapshot.report);
    text.erase(text.rfind("\n}"));
    text += ",\n \"saved\": " + std::to_string(snapshot.saved) +
            ",\n \"conditions\": " + dump(encode(snapshot.conditions)) +
            ",\n \"record\": " + RecordWriter().write(record) + "\n}\n";
    std::error_code absent;
    if (std::exchange(is_damaged_, false)) {
      fs::copy_file(own_ / verdict_file, own_ / damaged_file, fs::copy_options::overwrite_existing,
                    absent);
    }
    write_file_atomically(own_ / verdict_file, text);
    close_news();
    for (const char* name : {news_file, second_verdict_file, withdrawn_file})
      fs::remove(own_ / name, absent);
  }

  // Renaming keeps the faults. With nothing to rename, an empty file says the same.
  bool withdraw_passes() override {
    if (is_later_) return true;  // no pass counts beside it
    const fs::path withdrawn = own_ / withdrawn_file;
    return ::rename((own_ / verdict_file).c_str(), withdrawn.c_str()) == 0 ||
           ::futimens(Descriptor::open(withdrawn, O_WRONLY | O_CREAT).get(), nullptr) == 0;
  }

  void save_check(const Report& report) override {
    std::error_code none_yet;
    fs::rename(own_ / last_check_file, own_ / previous_check_file, none_yet);
    write_file_atomically(own_ / last_check_file, report_to_json(report));
  }

  std::vector<Report> load_checks(std::vector<std::string>& complaints) override {
    std::vector<Report> checks;
    for (const char* name : {last_check_file, previous_check_file}) {
      for (const fs::path& folder : folders_) {
        try {
          if (const auto text = read_file(folder / name)) checks.push_back(report_from_json(*text));
        } catch (const InputError& error) {
          complaints.push_back(complaint_about(folder / name, error));
        }
      }
    }
    std::ranges::stable_sort(checks, std::greater{},
                             [](const Report& report) { return report.machine.time; });
    return checks;
  }

 private:
  void expect_own_format() const {
    if (is_later_) throw InputError("a later release wrote " + own_.string());
  }

  void close_news() {
    news_ = {};
    writer_ = {};
  }

  std::vector<fs::path> folders_;
  fs::path own_;
  bool is_damaged_ = false;
  bool is_later_ = false;
  Descriptor news_;
  RecordWriter writer_;
};

}  // namespace

std::shared_ptr<Store> store_in(std::vector<fs::path> folders) {
  return std::make_shared<FolderStore>(std::move(folders));
}

}  // namespace p2pdoctor::store
