"""A view behind djangorestframework-api-key, with no middleware. As a script, it makes the keys."""

import sys

import django
from django.conf import settings

settings.configure(
    ALLOWED_HOSTS=["*"],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "drf.db", "CONN_MAX_AGE": None}
    },
    INSTALLED_APPS=["rest_framework_api_key"],
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "UNAUTHENTICATED_USER": None,
    },
    ROOT_URLCONF=__name__,
    SECRET_KEY="for the benchmark",
)
django.setup()

# ruff: noqa: E402 (these need the settings above)
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import path
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework_api_key.models import APIKey
from rest_framework_api_key.permissions import HasAPIKey


class StoredResponse(APIView):
    permission_classes = (HasAPIKey,)

    def get(self, request):
        return Response({"ok": True})


urlpatterns = [path("", StoredResponse.as_view())]
app = get_wsgi_application()

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    keys = [APIKey(name=str(n)) for n in range(int(sys.argv[1]))]
    print(*map(APIKey.objects.assign_key, keys))
    APIKey.objects.bulk_create(keys)
