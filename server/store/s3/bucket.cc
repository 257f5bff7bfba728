#include "server/store/s3/bucket.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

absl::StatusOr<pugi::xml_document> SendForXml(const S3Settings& settings, const S3Request& request, const char* root) {
  HF_ASSIGN_OR_RETURN(const HttpResponse response, SendSigned(settings, request));
  pugi::xml_document document;
  if (!document.load_buffer(response.body.data(), response.body.size()) || document.child(root).empty()) {
    return absl::UnavailableError(absl::StrCat("S3: the answer is no ", root, "; is AWS_ENDPOINT_URL that of S3?"));
  }
  return document;
}

// `markers` names each of the query's parameters that says where a page starts, and the element with its next value.
absl::Status ListPages(const S3Settings& settings, std::map<std::string, std::string> query, const char* root,
                       const std::map<std::string, const char*>& markers,
                       absl::FunctionRef<absl::Status(const pugi::xml_node&)> take_page) {
  while (true) {
    HF_ASSIGN_OR_RETURN(const pugi::xml_document document, SendForXml(settings, {"GET", "", query}, root));
    const pugi::xml_node page = document.child(root);
    HF_RETURN_IF_ERROR(take_page(page));
    if (!page.child("IsTruncated").text().as_bool()) return absl::OkStatus();
    const auto before = query;
    for (const auto& [parameter, element] : markers) query[parameter] = page.child_value(element);
    if (query == before) return absl::UnavailableError("S3: a listing does not advance");
  }
}

}  // namespace

absl::Status Bucket::Probe() {
  return SendForXml(settings_, {"GET", "", {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", prefix_}}},
                    "ListBucketResult")
      .status();
}

absl::StatusOr<int64_t> Bucket::Size(const std::string& key) {
  HF_ASSIGN_OR_RETURN(const HttpResponse response, SendSigned(settings_, {"HEAD", prefix_ + key}));
  if (response.content_length < 0) return absl::UnavailableError(absl::StrCat("S3: no size was given for ", key));
  return response.content_length;
}

absl::StatusOr<std::string> Bucket::Get(const std::string& key) {
  HF_ASSIGN_OR_RETURN(HttpResponse response, SendSigned(settings_, {"GET", prefix_ + key}));
  return std::move(response.body);
}

absl::StatusOr<std::string> Bucket::GetRange(const std::string& key, int64_t offset, int64_t length) {
  HF_ASSIGN_OR_RETURN(
      HttpResponse response,
      SendSigned(settings_,
                 {.method = "GET", .key = prefix_ + key, .range = absl::StrCat(offset, "-", offset + length - 1)}));
  if (std::ssize(response.body) == length) return std::move(response.body);
  return absl::UnavailableError(absl::StrCat("S3: ", response.body.size(), " bytes of ", key, " came, not ", length));
}

absl::Status Bucket::Put(const std::string& key, absl::string_view bytes) {
  return SendSigned(settings_, {"PUT", prefix_ + key, {}, bytes}).status();
}

absl::Status Bucket::Delete(const std::string& key) {
  const absl::StatusOr<HttpResponse> response = SendSigned(settings_, {"DELETE", prefix_ + key});
  if (response.ok() && absl::EqualsIgnoreCase(response->Header("x-amz-delete-marker"), "true")) has_versions_ = true;
  return absl::IsNotFound(response.status()) ? absl::OkStatus() : response.status();
}

absl::Status Bucket::List(absl::FunctionRef<absl::Status(const std::string&)> take) {
  return ListPages(settings_, {{"list-type", "2"}, {"max-keys", absl::StrCat(page_size_)}, {"prefix", prefix_}},
                   "ListBucketResult", {{"continuation-token", "NextContinuationToken"}},
                   [&](const pugi::xml_node& page) {
                     for (const pugi::xml_node& object : page.children("Contents")) {
                       HF_RETURN_IF_ERROR(take(std::string(absl::StripPrefix(object.child_value("Key"), prefix_))));
                     }
                     return absl::OkStatus();
                   });
}

absl::Status Bucket::ListVersions(const std::string& start,
                                  absl::FunctionRef<absl::Status(const ObjectVersion&)> take) {
  std::string marked_key;
  const auto take_page = [&](const pugi::xml_node& page) {
    for (const pugi::xml_node& entry : page.children()) {
      const absl::string_view kind = entry.name();
      if (kind != "Version" && kind != "DeleteMarker") continue;
      ObjectVersion version{.key = std::string(absl::StripPrefix(entry.child_value("Key"), prefix_)),
                            .id = entry.child_value("VersionId"),
                            .is_latest = entry.child("IsLatest").text().as_bool(true),
                            .is_delete_marker = kind == "DeleteMarker"};
      if (version.is_latest && version.is_delete_marker) {
        marked_key = version.key;
      } else if (version.is_latest && version.key == marked_key) {
        // SeaweedFS 4.18 calls an object from before versioning the latest, even under a marker.
        const absl::Status visible = Size(version.key).status();
        if (!absl::IsNotFound(visible)) HF_RETURN_IF_ERROR(visible);
        version.is_latest = visible.ok();
      }
      HF_RETURN_IF_ERROR(take(version));
    }
    return absl::OkStatus();
  };
  return ListPages(settings_, {{"versions", ""}, {"max-keys", absl::StrCat(page_size_)}, {"prefix", prefix_ + start}},
                   "ListVersionsResult",
                   {{"key-marker", "NextKeyMarker"}, {"version-id-marker", "NextVersionIdMarker"}}, take_page);
}

absl::Status Bucket::FreeHiddenVersions(const std::string& start) {
  if (!has_versions_) return absl::OkStatus();
  std::vector<ObjectVersion> hidden;
  HF_RETURN_IF_ERROR(ListVersions(start, [&](const ObjectVersion& version) {
    // While versioning is suspended, a new upload takes the place of the null marker, and its id.
    const bool is_spare_marker = version.is_delete_marker && version.id != "null";
    if (!version.is_latest || is_spare_marker) hidden.push_back(version);
    return absl::OkStatus();
  }));
  // Without the marker on top, what lies under it would be current again.
  std::ranges::stable_partition(hidden, [](const ObjectVersion& version) { return !version.is_latest; });
  for (const ObjectVersion& version : hidden) {
    const absl::Status status =
        SendSigned(settings_, {"DELETE", prefix_ + version.key, {{"versionId", version.id}}}).status();
    if (!absl::IsNotFound(status)) HF_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Bucket::BeginUpload(const std::string& key) {
  HF_ASSIGN_OR_RETURN(
      const pugi::xml_document document,
      SendForXml(settings_, {"POST", prefix_ + key, {{"uploads", ""}}}, "InitiateMultipartUploadResult"));
  return document.document_element().child_value("UploadId");
}

absl::StatusOr<std::string> Bucket::PutPart(const std::string& key, const std::string& upload, int number,
                                            absl::string_view bytes) {
  HF_ASSIGN_OR_RETURN(
      const HttpResponse response,
      SendSigned(settings_,
                 {"PUT", prefix_ + key, {{"partNumber", absl::StrCat(number)}, {"uploadId", upload}}, bytes}));
  return response.Header("etag");
}

absl::Status Bucket::CompleteUpload(const std::string& key, const std::string& upload,
                                    const std::vector<std::string>& etags) {
  pugi::xml_document document;
  pugi::xml_node parts = document.append_child("CompleteMultipartUpload");
  parts.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  for (int i = 0; i < std::ssize(etags); ++i) {
    pugi::xml_node part = parts.append_child("Part");
    part.append_child("ETag").text() = etags[i].c_str();
    part.append_child("PartNumber").text() = i + 1;
  }
  std::ostringstream body;
  document.save(body, "", pugi::format_raw);
  return SendSigned(settings_, {"POST", prefix_ + key, {{"uploadId", upload}}, body.str()}).status();
}

absl::Status Bucket::AbortUpload(const std::string& key, const std::string& upload) {
  const absl::Status status = SendSigned(settings_, {"DELETE", prefix_ + key, {{"uploadId", upload}}}).status();
  return absl::IsAborted(status) ? absl::OkStatus() : status;
}

absl::Status Bucket::ListUploads(const std::string& start,
                                 absl::FunctionRef<absl::Status(const std::string&, const std::string&)> take) {
  return ListPages(settings_, {{"uploads", ""}, {"prefix", prefix_ + start}}, "ListMultipartUploadsResult",
                   {{"key-marker", "NextKeyMarker"}, {"upload-id-marker", "NextUploadIdMarker"}},
                   [&](const pugi::xml_node& page) {
                     for (const pugi::xml_node& upload : page.children("Upload")) {
                       HF_RETURN_IF_ERROR(take(std::string(absl::StripPrefix(upload.child_value("Key"), prefix_)),
                                               upload.child_value("UploadId")));
                     }
                     return absl::OkStatus();
                   });
}

}  // namespace hexforge
