//! GitHub's endpoints and mutations by action. Among routes, the first match wins.

/// Methods, route and action.
pub(super) type Route = (&'static str, &'static str, &'static str);

/// Beneath `/repos/OWNER/REPO`.
#[rustfmt::skip]
pub(super) const REPO_WRITES: &[Route] = &[
    ("DELETE", "", "repo:delete"),
    ("*", "", "repo:settings"),
    ("*", "transfer", "repo:transfer"),
    ("*", "forks", "repo:fork"),
    ("*", "generate", "repo:create"),
    ("DELETE", "git/refs/tags/**", "tag:delete"),
    ("DELETE", "git/refs/**", "branch:delete"),
    ("*", "git|contents|merges|merge-upstream/**", "repo:push"),
    ("*", "branches/**/rename", "branch:rename"),
    ("*", "branches|rulesets|tags/**", "branch:protect"),
    ("POST", "pulls", "pr:create"),
    ("*", "pulls/*/merge|merge-async", "pr:merge"),
    ("*", "pulls/*/update-branch", "repo:push"),
    ("*", "pulls/*/reviews/**", "pr:review"),
    ("*", "pulls|issues|commits/*/comments/**", "comment:write"),
    ("*", "pulls|issues/comments/**", "comment:write"),
    ("*", "comments/**", "comment:write"),
    ("*", "pulls/*", "pr:update"),
    ("*", "pulls/*/requested_reviewers", "pr:update"),
    ("POST", "issues", "issue:create"),
    ("*", "issues/**", "issue:update"),
    ("*", "labels|milestones/**", "label:write"),
    ("DELETE", "releases/**", "release:delete"),
    ("POST", "releases/generate-notes", "repo:read"),
    ("POST", "releases", "release:create"),
    ("*", "releases/**", "release:update"),
    ("*", "actions|dependabot|codespaces/secrets|variables/**", "secret:write"),
    ("*", "environments/*/secrets|variables/**", "secret:write"),
    ("POST", "actions/workflows|runs|jobs/**", "workflow:run"),
    ("*", "dispatches", "workflow:run"),
    ("*", "actions/**", "workflow:manage"),
    ("*", "statuses|check-runs|check-suites|deployments/**", "status:write"),
    ("*", "collaborators|invitations|keys/**", "repo:access"),
    ("*", "hooks/**", "hook:write"),
    ("*", "topics|pages|environments|autolinks|properties|vulnerability-alerts/**", "repo:settings"),
];

/// Outside any repository.
#[rustfmt::skip]
pub(super) const ACCOUNT_WRITES: &[Route] = &[
    ("POST", "markdown/**", "account:read"),
    ("POST", "user/repos", "repo:create"),
    ("POST", "orgs/*/repos", "repo:create"),
    ("*", "gists/**", "gist:write"),
    ("*", "orgs/*/actions|dependabot|codespaces/secrets|variables/**", "secret:write"),
    ("*", "orgs/*/hooks/**", "hook:write"),
    ("*", "orgs/*/rulesets/**", "branch:protect"),
    ("*", "orgs/*/teams/*/repos/**", "repo:access"),
    ("*", "orgs|organizations|teams/**", "org:write"),
    ("*", "user|notifications/**", "account:write"),
];

/// Reads that show nothing of a repository.
pub(super) const ACCOUNT_READS: &[&str] = &[
    "",
    "user|meta|rate_limit|zen|versions|emojis",
    "users|orgs/*",
    "user/orgs|emails|keys|gpg_keys|ssh_signing_keys",
    "gists|licenses|gitignore/**",
];

/// Beneath `/OWNER/REPO` on the site and its archive host.
pub(super) const DOWNLOADS: &str =
    "info|archive|releases|raw|blob|tarball|zipball|tar.gz|zip|legacy.tar.gz|legacy.zip/**";

/// Mutations and their action.
#[rustfmt::skip]
pub(super) const MUTATIONS: &[(&str, &str)] = &[
    ("createPullRequest|revertPullRequest", "pr:create"),
    ("mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest", "pr:merge"),
    ("updatePullRequest|closePullRequest|reopenPullRequest|markPullRequestReadyForReview", "pr:update"),
    ("convertPullRequestToDraft|requestReviews|requestReviewsByLogin", "pr:update"),
    ("disablePullRequestAutoMerge|dequeuePullRequest", "pr:update"),
    ("addPullRequestReview|submitPullRequestReview|updatePullRequestReview", "pr:review"),
    ("dismissPullRequestReview|deletePullRequestReview", "pr:review"),
    ("resolveReviewThread|unresolveReviewThread", "pr:review"),
    ("addComment|updateIssueComment|deleteIssueComment|addReaction|removeReaction", "comment:write"),
    ("addPullRequestReviewComment|addPullRequestReviewThread", "comment:write"),
    ("addPullRequestReviewThreadReply|updatePullRequestReviewComment", "comment:write"),
    ("deletePullRequestReviewComment|minimizeComment", "comment:write"),
    ("createIssue", "issue:create"),
    ("updateIssue|closeIssue|reopenIssue|pinIssue|unpinIssue|lockLockable|unlockLockable", "issue:update"),
    ("addLabelsToLabelable|removeLabelsFromLabelable|clearLabelsFromLabelable", "issue:update"),
    ("addAssigneesToAssignable|removeAssigneesFromAssignable|replaceActorsForAssignable", "issue:update"),
    ("addSubIssue|removeSubIssue", "issue:update"),
    ("deleteIssue|transferIssue", "issue:delete"),
    ("createLabel|updateLabel|deleteLabel", "label:write"),
    ("createRef|updateRef|updateRefs|createCommitOnBranch|createLinkedBranch", "repo:push"),
    ("mergeBranch|updatePullRequestBranch", "repo:push"),
    // A node id does not say which of the two a ref is.
    ("deleteRef|deleteLinkedBranch", "branch:delete"),
    ("deleteRef", "tag:delete"),
    ("createRepository|cloneTemplateRepository", "repo:create"),
    ("updateRepository|archiveRepository|unarchiveRepository|updateTopics", "repo:settings"),
    ("createEnvironment|updateEnvironment|deleteEnvironment", "repo:settings"),
    ("updateTeamsRepository", "repo:access"),
    ("createBranchProtectionRule|updateBranchProtectionRule|deleteBranchProtectionRule", "branch:protect"),
    ("createRepositoryRuleset|updateRepositoryRuleset|deleteRepositoryRuleset", "branch:protect"),
    ("createCheckRun|updateCheckRun|createCheckSuite", "status:write"),
    ("createDeployment|createDeploymentStatus|deleteDeployment", "status:write"),
    ("approveDeployments|rejectDeployments", "workflow:run"),
    ("addStar|removeStar|followUser|unfollowUser|changeUserStatus", "account:write"),
];

/// Query roots that describe the API.
pub(super) const ABOUT_THE_API: &str = "__schema|__type|__typename|rateLimit|meta|license|licenses";

/// Fields that step from a repository to a person or a neighbour, who has more than it holds.
pub(super) const NEIGHBOURS: &str = "\
    viewer|owner|repositoryOwner|headRepositoryOwner|author|actor|\
    editor|creator|user|users|organization|team|\
    mergedBy|enabledBy|assignee|assignees|assignedActors|assignableUsers|\
    mentionableUsers|collaborators|participants|stargazers|watchers|requestedReviewer|\
    parent|templateRepository|headRepository|forks|source";

/// What may be selected beneath a neighbour while still only naming it.
pub(super) const NAMING: &str = "nodes|edges|node|pageInfo|owner|organization|defaultBranchRef";
