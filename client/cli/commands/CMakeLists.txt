hexforge_library(hexforge_commands hexforge_app hexforge_cli hexforge_binaries hexforge_bundle hexforge_diagnosis
                 hexforge_llm_request hexforge_sandbox hexforge_socs hexforge_batch_client)
