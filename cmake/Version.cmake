# Run as a script at every build. It writes the program's version into the header OUTPUT, if that has changed.
# A commit that is tagged as the release gives "1.1.0". Any other gives "1.1.0+g0123abcd", with ".dirty" added if
# tracked files have been edited.

function(ask_git answer)
  execute_process(COMMAND git -c safe.directory=${SOURCE} ${ARGN} WORKING_DIRECTORY ${SOURCE}
                  OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${answer} "${text}" PARENT_SCOPE)
endfunction()

# In a source archive, git has replaced these placeholders: see .gitattributes.
set(commit "$Format:%H$")
set(names "$Format:%D$")
set(edits "")
if(EXISTS ${SOURCE}/.git)
  ask_git(commit rev-parse HEAD)
  ask_git(names log -1 --format=%D)
  ask_git(edits --no-optional-locks status --porcelain --untracked-files=no)
endif()

string(REPLACE ", " ";" names "${names}")
list(FIND names "tag: v${RELEASE}" tag_position)
if(tag_position GREATER_EQUAL 0 AND edits STREQUAL "")
  set(version ${RELEASE})
elseif(commit MATCHES "^[0-9a-f]+$")
  string(SUBSTRING ${commit} 0 8 commit)
  set(version ${RELEASE}+g${commit})
  if(NOT edits STREQUAL "")
    string(APPEND version .dirty)
  endif()
else()
  set(version ${RELEASE}+unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define LINKSURVEY_VERSION \"${version}\"\n")
