find_package(pugixml CONFIG REQUIRED)
hexforge_library(hexforge_s3 hexforge_store hexforge_text)
target_link_libraries(hexforge_s3 PRIVATE hexforge_http OpenSSL::Crypto pugixml::pugixml)
